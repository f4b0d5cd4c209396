# shellcheck shell=dash
# Two sockets of four cores. The PMU counts cycles, also as 0x11; other raw codes read 0.
measure run mutex/ticket --threads 2 --placement spread --hold 20us --think 0 --rounds 1 --time 400ms --event r11,r16
measure run mutex rwlock counter --all --threads 2 --placement spread --rounds 1 --time 8ms
measure run mutex/ticket --threads 2 --placement spread --hold 20us --think 0 --rounds 1 --time 400ms \
  --event r11,r16,r18,r19,r1a,r1c,r1d,r20,r21,cpu/event=0x11,name=in_a_further_pass/
quote report /tmp/run --counters
ask validate events
