# shellcheck shell=bash
# Sourced by ask.sh and tell.sh.

: "${NEXTBEST_URL:=http://127.0.0.1:8000}"
: "${NEXTBEST_RETRIES:=10}"

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# quit STATUS MESSAGE
quit() {
  printf '%s: %s\n' "${0##*/}" "$2" >&2
  exit "$1"
}

url_encode() {
  jq --null-input --raw-output --arg text "$1" '$text | @uri'
}

# printf is built in, so the token is never an argument that `ps` would show to other users.
authorization_header() {
  if [[ -n ${NEXTBEST_TOKEN:-} ]]; then
    printf 'Authorization: Bearer %s\n' "$NEXTBEST_TOKEN"
  fi
}

# request PATH [CURL OPTION...]
# Leaves the body in the file $reply, or quits with the server's explanation.
request() {
  local path=$1 code
  shift
  # Every call here is safe to repeat, so curl may retry even when only the reply was lost. Its
  # pauses double from one second. It can empty a file between attempts, which it cannot a pipe.
  code=$(curl --silent --show-error --connect-timeout 10 --max-time 150 \
    --retry "$NEXTBEST_RETRIES" --retry-all-errors \
    --header @<(authorization_header) --output "$reply" --write-out '%{http_code}' \
    "$@" --url "${NEXTBEST_URL%/}/v1$path") || quit 1 "no answer from $NEXTBEST_URL"
  if [[ $code != 2?? ]]; then
    quit 1 "HTTP $code: $(jq --exit-status --raw-output .detail "$reply" 2>/dev/null || cat "$reply")"
  fi
}

# post PATH JSON [CURL OPTION...]
post() {
  request "$1" --header 'Content-Type: application/json' --data-binary @- "${@:3}" <<<"$2"
}

# field FILTER: a part of the last reply.
field() {
  jq --raw-output --compact-output "$1" "$reply"
}
