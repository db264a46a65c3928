# shellcheck shell=bash
# Runs checks against a deadline, and keeps their output, tables and verdicts.

# open_record LOG FOLDER SECONDS: the folder is for other files. If it is empty, they are not kept.
open_record() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  log=$1 folder=${2:-$work} deadline=$((SECONDS + $3))
  summary=$folder/summary.txt limit=$deadline verdicts=() failures=0 device=none
  : >"$work/tables"
}

# The summary is kept up to date, for a check that is killed.
write_summary() {
  {
    cat "$work/tables"
    echo "== summary, for the device: $device"
    printf '%s\n' "${verdicts[@]}"
  } >"$summary"
}

note_verdict() {
  verdicts+=("$1")
  write_summary
}

skip() { note_verdict "skipped  $1"; }

note_failure() {
  failures=$((failures + 1))
  note_verdict "$1"
}

# check NAME SECONDS FUNCTION [ARGUMENT]...: the function's programs, which it starts through
# `timed`, have that long in all. Afterwards `passed` is true or false.
check() {
  local name=$1 start=$SECONDS status=0
  limit=$((start + $2 < deadline ? start + $2 : deadline))
  passed=false
  if ((limit - start < 2)); then
    note_failure "NOT RUN  $name: no time was left"
    return
  fi
  echo "== $name" | tee -a "$log"
  "${@:3}" </dev/null >>"$log" 2>&1 || status=$?
  if ((status == 0)); then
    # shellcheck disable=SC2034
    passed=true
    note_verdict "passed   $name ($((SECONDS - start)) s)"
  else
    note_failure "FAILED   $name ($( ((SECONDS >= limit)) && echo "out of time" || echo "exit $status"))"
  fi
}

timed() {
  if ((SECONDS >= limit)); then return 124; fi
  timeout --kill-after=5 "$((limit - SECONDS))" "$@"
}

# printing PATTERN COMMAND...: fails unless a line of the output matches, since a test program or a
# profiler that finds nothing to do exits 0.
printing() {
  local status=0
  "${@:2}" >"$work/printed" 2>&1 || status=$?
  cat "$work/printed"
  if ((status != 0)); then return "$status"; fi
  grep -Eq -- "$1" "$work/printed" || ! echo "no line of that output matches: $1"
}

# tabled COMMAND...: its standard output goes to the summary, even if it fails.
tabled() { "$@" >>"$work/tables"; }

# finish CODE
finish() {
  tee -a "$log" <"$summary"
  echo "wrote $log"
  exit "$1"
}
