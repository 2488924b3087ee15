#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "nextok/engine.h"
#include "runtime/runtime.h"

namespace nextok::test {

// The vocabulary is BOS, the end token, the bytes of kFakeAlphabet, and a few words.
inline constexpr Token kFakeEnd = 1;
inline constexpr std::string_view kFakeAlphabet = "abcdefghijklmnopqrstuvwxyz \xC3\xA9";

inline constexpr runtime::Paging kFakePaging = {.tokens = 8, .bytes = 100};

// A model whose logits mostly follow the last token, so that drafts are often right, but depend on
// every token in its cache, so that a wrong one shows.
struct FakeModel {
  bool can_trim = true;
  std::size_t context = 512;
  std::uint64_t weights = 1;
  std::function<void(std::span<const runtime::Feed>)> before_step = {};  // On the scheduler thread.
  std::function<void()> on_fingerprint = {};
  bool is_paged = false;
  // For a paged one: the bytes that its pages take after each step.
  std::function<void(std::size_t bytes)> after_step = {};
};

// Any name in `options.draft_model` gives it a draft model with other weights.
Engine fake_engine(const FakeModel& model = {}, const EngineOptions& options = {});

// What the request gives with no engine and no cache.
DecodeResult fake_reference(const Request& request, std::uint32_t choice = 0);

// Sampled with penalties and logprobs, and never ended by the end token.
Request fake_request(std::string_view text, std::int64_t max_tokens = 24, std::uint64_t seed = 7);

// Words of the vocabulary and other letters, which differ with the seed.
std::string fake_text(std::size_t size, std::uint64_t seed);

}  // namespace nextok::test
