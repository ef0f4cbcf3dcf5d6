#!/usr/bin/env bash
# Tells a study how a trial went, and prints the finished trial as one line of JSON.
#
#   tell.sh STUDY TRIAL_ID VALUE
#   tell.sh STUDY TRIAL_ID --failed [MESSAGE]        the run broke
#   tell.sh STUDY TRIAL_ID --infeasible [MESSAGE]    the configuration is not allowed
#
# Give the trial's `id` rather than its `number`: if the study was deleted and created again while
# the job ran, the id is refused, where the number would land on some other trial.
#
# Exit status: 0 the result is stored, 1 an error, 2 wrong usage.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

usage="usage: tell.sh STUDY TRIAL_ID (VALUE | --failed [MESSAGE] | --infeasible [MESSAGE])"
[[ $# -ge 3 && $# -le 4 && -n $1 && -n $2 ]] || quit 2 "$usage"

case $3 in
  --failed | --infeasible)
    # The message goes in on standard input, where jq cannot take a leading dash for an option.
    body=$(printf %s "${4:-}" | jq --raw-input --slurp --arg status "${3#--}" \
      '{status: $status} + if . == "" then {} else {message: .} end')
    ;;
  *)
    [[ $# -eq 3 ]] || quit 2 "$usage"
    # Left alone, jq would turn NaN into null and infinity into the largest float.
    body=$(printf %s "$3" | jq --raw-input --slurp --exit-status \
      'tonumber | select(isnan or isinfinite | not) | {value: .}' 2>/dev/null) ||
      quit 2 "'$3' is not a finite number; report a broken run with --failed"
    ;;
esac

post "/studies/$(url_encode "$1")/trials/$(url_encode "$2")/tell" "$body"
field .
