#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nextok/sampling/history.h"
#include "nextok/sampling/logits.h"
#include "nextok/sampling/logprobs.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

namespace sampling {
class BreakerTable;
struct Chain;
struct Pick;
}  // namespace sampling

// What a pick depends on beside the row and the settings.
struct PickContext {
  const History* history = nullptr;  // Null is an empty history.
  // The index of the token being drawn; by default the history's size. Where the seed matters, a
  // pick with neither is an error, since every such pick would draw the same number.
  std::optional<std::uint32_t> position = {};
  std::uint32_t choice = 0;  // The index among a request's completions.
  TokenMask mask = {};
};

// Where to put the picked token's logprobs. A null pointer costs nothing.
struct LogprobCapture {
  Logprobs* raw = nullptr;     // Under the untouched row.
  Logprobs* policy = nullptr;  // Under the distribution that the token was drawn from.
  std::size_t alternatives = 0;
  float* best_logit = nullptr;  // The highest raw logit, which the pick finds anyway.
};

struct TokenWeight {
  Token token = 0;
  std::uint64_t weight = 0;  // The best token's is 2^44.
};

// Picks tokens as docs/internals/sampling.md defines. It never changes after construction, so
// threads may share it, and copies are cheap. A thread's first pick of a row size allocates that
// thread's scratch memory, and later ones allocate nothing.
class Sampler {
 public:
  // Throws SettingError. With no seed, takes a fresh one from the operating system.
  explicit Sampler(SamplingSettings settings = {});

  // For DRY. A sampler has no tokenizer, so this takes dry_sequence_breakers as token sequences. If
  // DRY is on and that setting is not empty, a sampler from the constructor above throws
  // SettingError at each pick. The token loops tokenize the breakers themselves.
  Sampler(SamplingSettings settings, TokenSequences breakers);
  [[nodiscard]] const TokenSequences& breakers() const;

  // For the token loops, which build one table of breakers for several samplers. It may be null.
  static Sampler with_breaker_table(SamplingSettings settings,
                                    std::shared_ptr<const sampling::BreakerTable> breakers);

  // As given, but always with a seed.
  [[nodiscard]] const SamplingSettings& settings() const;
  [[nodiscard]] std::uint64_t seed() const;

  // Throws SettingError if a setting names an id outside a vocabulary of this size. Each pick
  // checks that too; this is for failing before the model runs.
  void check_vocabulary(std::size_t size) const;

  // Throws LogitsError for a broken row or no candidate, and InputError for a bad context.
  [[nodiscard]] Token pick(Logits logits, const PickContext& context = {},
                           const LogprobCapture& capture = {}) const;

  // Every token that survives the filters, best first, with its logprob in the draw.
  [[nodiscard]] std::vector<TokenLogprob> survivors(Logits logits,
                                                    const PickContext& context = {}) const;

  // The same tokens with their integer weights, which unlike logprobs are the same on every CPU.
  [[nodiscard]] std::vector<TokenWeight> weights(Logits logits,
                                                 const PickContext& context = {}) const;

  // Captures what pick() would have, had it picked this token. The policy logprob of a token that
  // the filters drop is -inf.
  void score(Token token, Logits logits, const PickContext& context,
             const LogprobCapture& capture) const;

 private:
  [[nodiscard]] sampling::Pick prepare(Logits logits, const PickContext& context) const;

  std::shared_ptr<const sampling::Chain> chain_;
};

struct BatchRow {
  const Sampler* sampler = nullptr;
  Logits logits = {};
  PickContext context = {};
  LogprobCapture capture = {};
};

struct BatchPick {
  Token token = -1;
  std::exception_ptr error;  // What Sampler::pick threw for this row, or null.
};

// Picks from each row with its own sampler. A row that fails leaves the others as they would be.
void pick_batch(std::span<const BatchRow> rows, std::span<BatchPick> picks);

// The name of the kernels in use: the best that this CPU has, or the one that the environment
// variable NEXTOK_SIMD forces. Throws InputError if that one is unknown or this CPU lacks it.
std::string_view simd_target();

}  // namespace nextok
