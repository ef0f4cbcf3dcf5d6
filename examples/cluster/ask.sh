#!/usr/bin/env bash
# Asks a study for a trial and prints it as one line of JSON.
#
#   ask.sh STUDY KEY
#
# KEY names this piece of work, such as the job's id. The same key always gives the same trial, so
# a retried request or a requeued job leaves no trial behind that nobody evaluates.
#
# Exit status: 0 a trial, 1 an error, 2 wrong usage, 3 the study is over, 4 nothing yet.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

: "${NEXTBEST_WAIT:=30}"
: "${NEXTBEST_PATIENCE:=600}"

[[ $# -eq 2 && -n $1 && $2 =~ ^[[:graph:]]+$ ]] || quit 2 "usage: ask.sh STUDY KEY (with no spaces)"
[[ $NEXTBEST_WAIT$NEXTBEST_PATIENCE =~ ^[0-9]+$ ]] ||
  quit 2 "NEXTBEST_WAIT and NEXTBEST_PATIENCE must be whole seconds"
study=/studies/$(url_encode "$1")
key=$2
body=$(jq --null-input --arg worker "$HOSTNAME" --arg wait "$NEXTBEST_WAIT" \
  '{worker: $worker, wait: ($wait | tonumber)}')

# pause SECONDS WHY
pause() {
  ((SECONDS < NEXTBEST_PATIENCE)) || quit 4 "$2; try later with the same key"
  sleep "$1"
}

while true; do
  post "$study/ask" "$body" --header "Idempotency-Key: $key"

  # A 202: the server accepted the ask and is still working on it.
  while [[ $(field .status) == running ]]; do
    pause 1 "the server is still working on the ask"
    request "$study/asks/$(field '.id | @uri')?wait=$NEXTBEST_WAIT"
  done

  [[ $(field .status) == "done" ]] || quit 1 "the ask failed: $(field .message)"
  if (($(field '.trials | length') > 0)); then
    field '.trials[0]'
    exit 0
  fi

  # Of the reasons for an empty batch, only this one can pass: another job may give its trial back.
  [[ $(field .reason) == pending ]] || quit 3 "the study is over: $(field .reason)"
  pause 3 "all remaining trials are out with other jobs"
done
