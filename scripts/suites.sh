# shellcheck shell=bash
# Runs test suites and keeps a line about each. Source it with $root set to the checkout.
# A failing test lets the other suites run, and makes `summarise` fail; a failing build stops all.

: "${root:?}"
# shellcheck source=scripts/build.sh
. "$root/scripts/build.sh"

summary='' suites_failed=0

count() { awk -v pattern="$1" '{ n += gsub(pattern, "") } END { print n + 0 }' "$2"; }

# run_suite NAME REPORT COMMAND..., where COMMAND writes a JUnit file to REPORT.
run_suite() {
  local name=$1 report=$2 status=0 total failed skipped line='no report'
  shift 2
  rm -f "$report"
  "$@" || status=$?
  if [[ -f $report ]]; then
    total=$(count '<testcase ' "$report")
    failed=$(count '<(failure|error) ' "$report")
    skipped=$(count '<skipped ' "$report")
    line="$((total - failed - skipped)) passed, $failed failed, $skipped skipped"
  fi
  if [[ $status != 0 ]]; then
    suites_failed=$((suites_failed + 1))
    line="$line (exit status $status)"
  fi
  summary="$summary$name: $line"$'\n'
}

skip_suite() { summary="$summary$1: skipped, since $2"$'\n'; }

# run_ctest NAME PRESET [ARGUMENT...]
run_ctest() {
  local folder
  folder=$(build_folder "$2")
  run_suite "$1" "$folder/ctest.xml" ctest --test-dir "$folder" --output-junit "$folder/ctest.xml" \
    --output-on-failure --progress --no-tests=error --parallel "$(job_count)" "${@:3}"
}

# run_pytest NAME PRESET MARKERS ARGUMENT...
run_pytest() {
  use_tools_environment
  NEXTOK_BUILD=$(build_folder "$2")
  export NEXTOK_BUILD
  run_suite "$1" "$NEXTOK_BUILD/pytest.xml" "$environment/bin/python" -m pytest --quiet \
    --junitxml="$NEXTOK_BUILD/pytest.xml" -m "${@:3}"
}

summarise() {
  printf '\n%s' "$summary"
  if [[ $suites_failed != 0 ]]; then
    echo "FAILED"
    return 1
  fi
  echo "PASSED"
}
