#!/usr/bin/env bash
# Checks the recorder, the header of the marks, the tutorial's program and the example plugins. Needs cppcheck.
set -euo pipefail
cd "$(dirname "$0")/.."

recorder=programs/src/record/recorder/recorder.c
strict=(-Wall -Wextra -Wshadow -Werror)
cc -std=gnu11 -O2 "${strict[@]}" -c "$recorder" -o /dev/null
cppcheck --quiet --error-exitcode=1 --enable=warning,portability "$recorder"
cc -std=c11 "${strict[@]}" -D_DEFAULT_SOURCE -fsyntax-only examples/word_count.c
cc -std=c99 -pedantic "${strict[@]}" -fsyntax-only include/contend_marks.h
# cppcheck needs none of the plugins' libraries. The tests compile each, with warnings as errors.
cppcheck --quiet --error-exitcode=1 --enable=warning,portability -I include -D__x86_64__ examples/plugins/*.{c,cc}
