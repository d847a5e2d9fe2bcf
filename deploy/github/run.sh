#!/usr/bin/env bash
# The work of action.yml: runs $INPUT_RUN under outgate, publishes the reports, and exits with the verdict.
set -euo pipefail

readonly USERNS_LIMIT=kernel.apparmor_restrict_unprivileged_userns
# GitHub drops a step's whole summary above this size.
readonly MAX_SUMMARY_BYTES=1048576

outgate() { node "$GITHUB_ACTION_PATH/dist/cli/main.js" "$@"; }
fail() { echo "outgate: $1" >&2; exit 2; }

# The first word that is no flag becomes the command, so "--observe true" would run true, and pass.
ran_script() { [[ $(outgate runs --data "$store" --json) == *'"command":"bash -eo pipefail -c '* ]]; }

# GitHub does not enforce `required` for an action's inputs, and an empty script would pass.
[[ ${INPUT_RUN-} == *[![:space:]]* ]] || fail 'give the commands to run in the input run'

# Ubuntu 24.04 runners deny user namespaces to ordinary users. The limit is lifted for this step alone.
if [[ $(sysctl -n $USERNS_LIMIT 2>/dev/null) == 1 ]] && sudo -n sysctl -qw $USERNS_LIMIT=0; then
  trap 'sudo -n sysctl -qw $USERNS_LIMIT=1' EXIT
fi

store=$(mktemp -d "$RUNNER_TEMP/outgate-store.XXXXXX")
# Reading an input drops the line end that a YAML block leaves after it.
read -r policy <<<"${INPUT_POLICY-}"
read -r criteria <<<"${INPUT_CRITERIA-}"
read -r -d '' -a further <<<"${INPUT_FLAGS-}" || true
flags=(--data "$store")
[[ -z $policy ]] || flags+=(--policy "$policy")
[[ -z $criteria ]] || flags+=(--criteria "$criteria")
# Through these files the command could set the variables and the PATH of later steps, which run outside the sandbox.
for file in "$GITHUB_ENV" "$GITHUB_PATH" "$GITHUB_OUTPUT" "$GITHUB_STEP_SUMMARY"; do flags+=(--hide "$file"); done

# The runner obeys log lines that start with "::", and what the agent wrote must stay text.
resume=$(node -p 'crypto.randomUUID()')
echo "::stop-commands::$resume"
status=0
outgate run "${flags[@]}" "${further[@]}" -- bash -eo pipefail -c "$INPUT_RUN" || status=$?

# The folder is made only now, so that the command could not put anything into it.
reports=$(mktemp -d "$RUNNER_TEMP/outgate-reports.XXXXXX")
if outgate report --data "$store" --format markdown >"$reports/report.md"; then
  outgate report --data "$store" --format html >"$reports/report.html"
  echo "reports=$reports" >>"$GITHUB_OUTPUT"
  if (($(wc -c <"$reports/report.md") <= MAX_SUMMARY_BYTES)); then
    cat "$reports/report.md"
  else
    echo "outgate's report is too large for a job summary. The artifact holds it."
  fi >>"$GITHUB_STEP_SUMMARY"
  if ! ran_script; then
    echo 'outgate: the input flags holds a word that is no flag or value, and that was run in place of the script' >&2
    status=2
  elif [[ -n $criteria ]]; then
    outgate check --data "$store" --junit "$reports/junit.xml" && status=0 || status=$?
  fi
elif ((status == 0)); then
  status=1
fi
echo "::$resume::"
exit "$status"
