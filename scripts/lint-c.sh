#!/usr/bin/env bash
# Checks the preloaded libraries, PostgreSQL's extension, the header of the marks, the tutorial's program and the example plugins. Needs cppcheck.
set -euo pipefail
cd "$(dirname "$0")/.."

strict=(-Wall -Wextra -Wshadow -Werror)
for library in programs/src/record/recorder/recorder.c programs/src/trial/library/trial.c; do
  cc -std=gnu11 -O2 "${strict[@]}" -c "$library" -o /dev/null
  cppcheck --quiet --error-exitcode=1 --enable=warning,portability "$library"
done
cc -std=c11 "${strict[@]}" -D_DEFAULT_SOURCE -fsyntax-only examples/word_count.c
cc -std=c99 -pedantic "${strict[@]}" -fsyntax-only include/contend_marks.h
# Its headers are a server's, against which the tests build it.
cppcheck --quiet --error-exitcode=1 --enable=warning,portability -D__x86_64__ -DPG_MODULE_MAGIC= programs/src/pgbench/lock_loop/contend_loop.c
# cppcheck needs none of the plugins' libraries. The tests compile each, with warnings as errors.
cppcheck --quiet --error-exitcode=1 --enable=warning,portability -I include -D__x86_64__ examples/plugins/*.{c,cc}
