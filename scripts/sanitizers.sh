# shellcheck shell=bash
# Tests under Clang's sanitizers. Source it with $root set to the checkout.

: "${root:?}"
# shellcheck source=scripts/suites.sh
. "$root/scripts/suites.sh"

# build_sanitized PRESET TARGET...
build_sanitized() {
  use_tools_environment
  export UBSAN_OPTIONS=print_stacktrace=1
  build "$@"
}

test_fuzzers() {
  build_sanitized asan fuzz_tests
  run_ctest "Fuzzers" asan --label-regex '^fuzz$'
}

# These repeat code that other tests reach, for statistics or for size, and take up to a minute each
# when sanitized.
long_tests='^Distribution\.|^Rejection\.WholeReplies|ReferenceParity\.(RowsOfMany|RealVocab|ManyDrawsOf)'
long_tests+='|OnLargeRows$|^recorded_logits_on_|^LongText\.|/LongRuns\.'
long_tests+='|LogitsDoNotDependOnTheRoute/|(picks|attention)_on_scalar$|^Matcher\.MasksHaveJust'
long_tests+='|ThousandsOfChoices|^TextStream\.ThePiecesJoined|NeverTakesMoreMemory'
long_tests+='|ForgetfulModel\.(GivesOneText|KeepsAPrefix|KeepsThePromptsEnd)|ACancelledStep.*/(gemma|.*moe)'
long_tests+='|^DraftsInAChat\.BannedStrings|ForgetfulModel\.EvaluatesOnlyTheChanged.*/qwen35'
long_tests+='|ForgetfulModel\..*/gemma4|ForgetfulModel\.(KeepsAFew|EvaluatesABounded).*/qwen35'
long_tests+='|^Native\.RunsEachQuantizedFormat|^Scoring\.WorksOnModelsThatForget|^DraftsInAChat\.Match'

build_for_asan() {
  build_sanitized asan unit_tests c_{decode,generation,sampler}_test bin/nextok make_tiny_model
}

test_under_asan() {
  build_for_asan
  run_ctest "C++ under ASan and UBSan" asan --exclude-regex "^(Example|Fuzz)\.|$long_tests"
  run_pytest "HTTP under ASan and UBSan" asan 'not full' \
    tests/server/test_{chat_completions,guards,routes}.py
}

# These programs link no llama.cpp, whose own locks TSan would not see. Outside the engine, a test
# that starts threads must say so in its name, or be listed here.
test_under_tsan() {
  build_sanitized tsan arithmetic_test decode_test engine_core_test grammar_test kv_test \
    thread_pool_test tokenizer_test
  run_ctest "Engine under TSan" tsan --label-regex '^engine$'
  run_ctest "Other threaded code under TSan" tsan \
    --label-regex '^(decode|grammar|kv|runtime|tokenizer)$' \
    --tests-regex 'Thread|Executor|^Sharing\.|Trace|^RecordedLogits\.HoldForALongText$'
}
