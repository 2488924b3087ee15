// What the device flags for a row, and what the host refuses.

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "sampling/cuda/harness.h"
#include "sampling/cuda/params.h"

namespace nextok::test {
namespace {

using sampling::kInfinity;

void require_failure(const Picked& pick, CudaStatus status, const std::string& what) {
  require_equal(pick.status, status, what);
  require_equal(pick.token, -1, what);
}

template <class Element>
void check_broken(Element ordinary, Element broken) {
  constexpr std::size_t kSize = 1301;
  CudaSampler sampler({.sequences = 2, .vocabulary = kSize, .history = 10});
  sampler.start(test_stream(), 0, {});
  sampler.start(test_stream(), 1, {});
  std::vector<std::uint32_t> only_first(2 * mask_words(kSize));
  only_first[0] = only_first[mask_words(kSize)] = 1;
  const DeviceArray<std::uint32_t> masks(only_first);
  const std::vector<Element> sound(kSize, ordinary);
  for (const std::size_t id : {0U, 127U, 642U, 1297U, 1300U}) {
    std::vector<Element> row = sound;
    row[id] = broken;
    const auto picks = pick_now(sampler, DeviceRows({row, sound}), {.masks = masks.data()});
    require_failure(picks[0], CudaStatus::broken_logits, "logit " + std::to_string(id));
    require_equal(picks[1].token, 0, "the sound row");
  }
}

void nan_and_infinity_fail_their_row_even_under_a_mask(std::uint64_t /*effort*/) {
  for (const float broken : {std::nanf(""), -std::nanf(""), kInfinity}) {
    check_broken(1.0F, broken);
  }
  check_broken(Float16{0x3C00}, Float16{0xFC01});
  check_broken(Float16{0x3C00}, Float16{0x7C00});
  check_broken(BFloat16{0x3F80}, BFloat16{0xFF81});
  check_broken(BFloat16{0x3F80}, BFloat16{0x7F80});
}

void a_failed_row_keeps_its_place(std::uint64_t /*effort*/) {
  const SamplingSettings settings = {.temperature = 1, .seed = 3};
  const std::vector<float> row(500, 0.0F);
  const std::vector<float> empty(500, -kInfinity);
  CudaSampler sampler({.sequences = 2, .vocabulary = row.size(), .history = 1});
  sampler.start(test_stream(), 0, settings);
  const auto picks = pick_now(sampler, DeviceRows({empty, row}));
  require_failure(picks[0], CudaStatus::no_candidate, "an empty row");
  require_failure(picks[1], CudaStatus::not_started, "an idle row");
  require_equal(pick_now(sampler, DeviceRows({row}))[0].token,
                reference_pick(settings, row, {}, {}), "the pick after a failure");
}

void history_faults_last_until_a_rollback(std::uint64_t /*effort*/) {
  const std::vector<float> row = {0, 1};
  const DeviceRows rows({row});
  CudaSampler sampler({.vocabulary = 2, .history = 3});
  const auto pick = [&](bool advance) { return pick_now(sampler, rows, {.advance = advance})[0]; };
  sampler.start(test_stream(), 0, {}, std::array{0, 0});
  require_equal(pick(true).token, 1, "the pick that fills the history");
  require_failure(pick(true), CudaStatus::history_full, "a pick with no room");
  require_equal(pick(false).token, 1, "a pick that needs no room");
  for (const std::size_t size : {std::size_t{1}, std::size_t{4}, (std::size_t{1} << 32U) + 2}) {
    sampler.truncate(test_stream(), 0, size);
    require_failure(pick(false), CudaStatus::bad_rollback, "size " + std::to_string(size));
  }
  sampler.truncate(test_stream(), 0, 2);
  sampler.push(test_stream(), 0, std::array{0, 0});
  sampler.push(test_stream(), 0, std::array{0});
  require_failure(pick(false), CudaStatus::history_full, "a push with no room");
  sampler.truncate(test_stream(), 0, 2);
  require_equal(pick(true).token, 1, "the pick after a rollback");
}

void bad_sequences_are_refused(std::uint64_t /*effort*/) {
  require_refusal<InputError>("vocabulary must be", [] { return CudaSampler({}); });
  require_refusal<InputError>("sequences must be",
                              [] { return CudaSampler({.sequences = 0, .vocabulary = 1}); });
  CudaSampler sampler({.vocabulary = 10, .history = 2});
  const auto start = [&](std::size_t sequence, const SamplingSettings& settings,
                         const std::vector<Token>& prompt) {
    return [=, &sampler] { sampler.start(test_stream(), sequence, settings, prompt); };
  };
  require_refusal<InputError>("sequence must be from 0 to 0, not 1", start(1, {}, {}));
  require_refusal<SettingError>("top_p", start(0, {.top_p = 2}, {}));
  require_refusal<SettingError>("logit_bias has the id 10",
                                start(0, {.logit_bias = {{10, 1}}}, {}));
  require_refusal<InputError>("prompt has the id 10", start(0, {}, {10}));
  require_refusal<InputError>("prompt has 3 tokens", start(0, {}, {1, 2, 3}));
  require_refusal<InputError>("not been started", [&] { sampler.truncate(test_stream(), 0, 0); });
  start(0, {}, {})();
  require_refusal<InputError>("id -1", [&] { sampler.push(test_stream(), 0, std::array{-1}); });
}

void bad_batches_are_refused(std::uint64_t /*effort*/) {
  CudaSampler sampler({.vocabulary = 10});
  const DeviceArray<char> row(44);
  const DeviceArray<Token> tokens(1);
  const DeviceArray<CudaStatus> statuses(1);
  const DeviceArray<CudaLogprobs> logprobs(1);
  const auto pick = [&](CudaLogits logits, CudaPick request) {
    return [=, &sampler] { sampler.pick(test_stream(), logits, request); };
  };
  const CudaLogits logits = {.data = row.data()};
  const CudaPick request = {.tokens = tokens.data(), .statuses = statuses.data()};
  require_refusal<InputError>("data is a null", pick({}, request));
  require_refusal<InputError>("aligned", pick({.data = row.data() + 2}, request));
  require_refusal<InputError>("rows", pick({.data = row.data(), .rows = 2}, request));
  require_refusal<InputError>("stride", pick({.data = row.data(), .stride = 9}, request));
  require_refusal<InputError>("statuses", pick(logits, {.tokens = tokens.data()}));
  require_refusal<InputError>("first_sequence",
                              pick(logits, {request.tokens, request.statuses, 1}));
  for (const std::size_t alternatives : {1U, 129U}) {
    require_refusal<InputError>(alternatives == 1 ? "top is a null" : "alternatives", [&] {
      sampler.raw_logprobs(test_stream(), logits,
                           {tokens.data(), logprobs.data(), nullptr, alternatives});
    });
  }
}

void an_unimplemented_setting_is_refused_by_name(std::uint64_t /*effort*/) {
  const std::array table = {
      Setting<SamplingField>{.name = "next_years", .field = &SamplingSettings::min_p}};
  sampling::cuda::check_implemented({.temperature = 1}, table);
  require_refusal<SettingError>("next_years is not implemented on CUDA",
                                [&] { sampling::cuda::check_implemented({.min_p = 0.1}, table); });

  CudaSampler sampler({.vocabulary = 10});
  for (const auto& setting : sampling_settings()) {
    const auto* number = std::get_if<double SamplingSettings::*>(&setting.field);
    if (number != nullptr && !sampling::cuda::is_implemented(setting.name)) {
      SamplingSettings settings;
      settings.** number += 0.25;
      require_refusal<SettingError>(std::string(setting.name) + " is not implemented",
                                    [&] { sampler.start(test_stream(), 0, settings); });
    }
  }
}

}  // namespace

std::vector<CudaCheck> error_checks() {
  return {{"nan_and_infinity_fail_their_row", nan_and_infinity_fail_their_row_even_under_a_mask},
          {"a_failed_row_keeps_its_place", a_failed_row_keeps_its_place},
          {"history_faults_last_until_a_rollback", history_faults_last_until_a_rollback},
          {"bad_sequences_are_refused", bad_sequences_are_refused},
          {"bad_batches_are_refused", bad_batches_are_refused},
          {"an_unimplemented_setting_is_refused", an_unimplemented_setting_is_refused_by_name}};
}

}  // namespace nextok::test
