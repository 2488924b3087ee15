// Raw logprobs are within 1e-5 of a softmax in f64.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "sampling/cuda/harness.h"
#include "sampling/random_case.h"

namespace nextok::test {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

void require_near(double actual, double expected, const std::string& what) {
  require(actual == expected || std::abs(actual - expected) <= 1e-5 + 1e-15 * std::abs(expected),
          what + ": got " + std::to_string(actual) + ", expected " + std::to_string(expected));
}

void check_row(const std::vector<float>& row, Token token, const CudaLogprobs& actual,
               std::span<const TokenLogprob> top, const std::string& what) {
  std::vector<TokenLogprob> ranked;
  for (std::size_t id = 0; id < row.size(); ++id) {
    if (std::isfinite(row[id])) {
      ranked.push_back({.token = static_cast<Token>(id), .logprob = row[id]});
    }
  }
  require_equal(actual.status, ranked.empty() ? CudaStatus::no_candidate : CudaStatus::ok, what);
  if (ranked.empty()) {
    return;
  }
  std::ranges::sort(ranked, [](const TokenLogprob& a, const TokenLogprob& b) {
    return a.logprob != b.logprob ? a.logprob > b.logprob : a.token < b.token;
  });
  const double best = ranked[0].logprob;
  double mass = 0;
  for (const TokenLogprob& each : ranked) {
    mass += std::exp(each.logprob - best);
  }
  const auto logprob = [&](double logit) { return logit - best - std::log(mass); };
  double entropy = 0;
  for (const TokenLogprob& each : ranked) {
    entropy -= std::exp(logprob(each.logprob)) * logprob(each.logprob);
  }
  require_near(actual.logprob, logprob(row[static_cast<std::size_t>(token)]), what + ", logprob");
  require_near(actual.entropy, entropy, what + ", entropy");
  require_near(actual.margin, ranked.size() > 1 ? best - ranked[1].logprob : kInfinite,
               what + ", margin");
  ranked.resize(top.size(), {.token = -1, .logprob = -kInfinite});
  for (std::size_t i = 0; i < top.size(); ++i) {
    require_equal(top[i].token, ranked[i].token, what + ", alternative " + std::to_string(i));
    require_near(top[i].logprob, logprob(ranked[i].logprob), what + ", an alternative's logprob");
  }
}

void raw_logprobs_are_close(std::uint64_t effort) {
  Random random(6);
  for (std::uint64_t seed = 0; seed < 10 * effort; ++seed) {
    const std::size_t size = seed % 40 == 9 ? 151'936 : random.one_of({1U, 7U, 300U, 5003U});
    const std::size_t alternatives = random.one_of({0U, 1U, 20U, 128U});
    const RandomCase input(seed, size);
    const std::vector<Token> tokens = {static_cast<Token>(random.below(size)), 0};
    const DeviceRows rows({input.logits(), input.logits()});
    const DeviceArray<Token> device_tokens(tokens);
    const DeviceArray<CudaLogprobs> logprobs(2);
    const DeviceArray<TokenLogprob> top(2 * alternatives);
    CudaSampler sampler({.sequences = 2, .vocabulary = size});
    sampler.start(test_stream(), 0, implemented_part(input.settings));  // Which must not matter.
    sampler.raw_logprobs(test_stream(), rows.logits(),
                         {device_tokens.data(), logprobs.data(), top.data(), alternatives});
    const std::vector<TokenLogprob> tops = top.read();
    for (std::size_t i = 0; i < 2; ++i) {
      check_row(input.row, tokens[i], logprobs.read()[i],
                std::span(tops).subspan(i * alternatives, alternatives),
                "case " + std::to_string(seed) + ", row " + std::to_string(i));
    }
  }
}

void logprobs_flag_bad_rows(std::uint64_t /*effort*/) {
  const std::vector<float> sound = {0, 0};
  const std::vector<float> broken = {0, std::nanf("")};
  const DeviceRows rows({broken, sound, sound, sound});
  const DeviceArray<Token> tokens(std::vector{0, -1, 2, 1});
  const DeviceArray<CudaLogprobs> logprobs(4);
  CudaSampler sampler({.sequences = 4, .vocabulary = 2});
  sampler.raw_logprobs(test_stream(), rows.logits(), {tokens.data(), logprobs.data()});
  const std::vector<CudaLogprobs> results = logprobs.read();
  require_equal(results[0].status, CudaStatus::broken_logits, "a NaN");
  require_equal(results[1].status, CudaStatus::bad_token, "the token of a failed pick");
  require_equal(results[2].status, CudaStatus::bad_token, "a token past the end");
  require(std::isnan(results[2].logprob), "a failed row has a logprob");
  check_row(sound, 1, results[3], {}, "the sound row");
}

}  // namespace

std::vector<CudaCheck> logprob_checks() {
  return {{"raw_logprobs_are_close", raw_logprobs_are_close},
          {"logprobs_flag_bad_rows", logprobs_flag_bad_rows}};
}

}  // namespace nextok::test
