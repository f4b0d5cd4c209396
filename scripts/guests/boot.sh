#!/bin/busybox sh
# shellcheck shell=dash
# The start of a guest's init. What the guest runs is appended.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
trap 'poweroff -f' EXIT

# Runs contend, and prints its results on one line.
measure() {
  rm -rf /tmp/run
  contend "$@" --out /tmp/run 2>&1 | cat
  echo "RESULTS $(cat /tmp/run/results.json || echo null)"
  echo "The guest has run for $(cut -d. -f1 /proc/uptime) s."
}

# Runs a command of contend that stores nothing, and prints its JSON on one line.
ask() {
  echo "RESULTS $(contend "$@" --json 2>/dev/null | tr -d '\n')"
}

# Runs a command of contend that prints text, shows that, and prints its lines as JSON on one line.
quote() {
  contend "$@" 2>&1 | tee /tmp/text
  echo "RESULTS [$(sed 's/["\\]/\\&/g; s/.*/"&",/' /tmp/text | tr -d '\n')\"\"]"
}
