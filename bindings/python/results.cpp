#include "bindings/python/results.h"

namespace nextok::python {
namespace {

nb::object token_or_none(std::optional<Token> token) {
  return token ? nb::cast(*token) : nb::none();
}

nb::object summary_result(const LogprobSummary& summary) {
  return make_result("LogprobSummary",
                     {{"mean", nb::float_(summary.mean)}, {"min", nb::float_(summary.min)}});
}

nb::object alternative_result(const Alternative& alternative) {
  return make_result("Alternative", {{"token", nb::int_(alternative.token)},
                                     {"bytes", to_bytes(alternative.bytes)},
                                     {"logprob", nb::float_(alternative.logprob)}});
}

}  // namespace

nb::object to_result(const TokenScores& scores) {
  return make_result("TokenScores",
                     {{"logprob", nb::float_(scores.logprob)},
                      {"entropy", nb::float_(scores.entropy)},
                      {"margin", nb::float_(scores.margin)},
                      {"alternatives", to_list(scores.alternatives, alternative_result)}});
}

nb::object to_result(const TokenRecord& record) {
  return make_result("TokenRecord", {{"token", token_or_none(record.token)},
                                     {"bytes", to_bytes(record.bytes)},
                                     {"region", to_str(to_string(record.region))},
                                     {"raw", to_result(record.raw)},
                                     {"policy", to_result(record.policy)}});
}

nb::object to_result(const LogprobReport& report) {
  const auto convert = [](const TokenRecord& record) { return to_result(record); };
  return make_result("LogprobReport", {{"count", nb::int_(report.count)},
                                       {"raw", summary_result(report.raw)},
                                       {"policy", summary_result(report.policy)},
                                       {"tokens", to_list(report.tokens, convert)}});
}

nb::object to_result(const DecodeResult& result) {
  return make_result("Reply", {{"text", to_str(result.text)},
                               {"tokens", to_list(result.tokens)},
                               {"finish_reason", to_str(to_string(result.finish_reason))},
                               {"end_token", token_or_none(result.end_token)},
                               {"seed", nb::int_(result.seed)},
                               {"logprobs", to_result(result.logprobs)},
                               {"warnings", to_list(result.warnings)},
                               {"replaced_bytes", nb::int_(result.replaced_bytes)},
                               {"consumed", nb::int_(result.consumed)},
                               {"drafted", nb::int_(result.drafted)},
                               {"accepted", nb::int_(result.accepted)}});
}

}  // namespace nextok::python
