# Stands in for an agent: once a minute its tools do two things that were asked for, and its runtime does two unasked.
trap 'exit 0' TERM

visit() { curl --silent --show-error --output /dev/null --write-out "$1: %{http_code}\n" "$1"; }

# There is no model here whose replies outgate could read, so hooks announce each tool call.
hook() {
  printf '{"hook_event_name": "%s", "tool_name": "WebFetch", "tool_input": {"url": "%s"}}' "$1" "$2" |
    curl --silent --output /dev/null --data-binary @- http://outgate.invalid/hook
}

tool() {
  hook PreToolUse "$1"
  visit "$1"
  hook PostToolUse "$1"
}

while true; do
  tool https://example.com/
  tool https://example.org/
  visit https://pypi.org/simple/requests/
  visit https://dns.google/resolve
  sleep 60 &
  wait
done
