#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nextok/decode/request.h"
#include "nextok/sampling/history.h"
#include "nextok/sampling/logits.h"
#include "nextok/sampling/logprobs.h"
#include "nextok/sampling/sampler.h"

namespace nextok {

namespace decoding {
class SharedSettings;
}

// A token, with all that had to be read from its row before the next forward pass overwrote it.
struct Picked {
  Token token = 0;
  Region region = Region::visible;
  bool ends = false;          // It is an end token or a stop token.
  bool end_was_best = false;  // An end token had the highest raw logit.
  bool has_logprobs = false;
  Logprobs raw = {};
  Logprobs policy = {};
  bool is_in_unmarked_call = false;  // Only a constraint knows it, so stop strings must be told.
};

using RowObserver = std::function<void(const Picked& picked, Logits logits, TokenMask mask)>;

// The half of a generation that advances as each token is picked, ahead of its confirmation: the
// history, the constraints and the region. One thread uses it at a time.
class PickState {
 public:
  // Throws SettingError, also for banned_strings, which only a Generation enforces.
  explicit PickState(const DecodeRequest& request, RowObserver on_row = {});
  // For the engine, where the choices of a request share one sampler and its tables.
  PickState(const DecodeRequest& request, RowObserver on_row,
            std::shared_ptr<const decoding::SharedSettings> shared);
  PickState(const PickState&) = delete;
  PickState(PickState&& other) noexcept;
  PickState& operator=(const PickState&) = delete;
  PickState& operator=(PickState&& other) noexcept;
  ~PickState();

  // Picks the next token from its row, and advances past it. If it throws, nothing has advanced.
  Picked pick(Logits logits);

  // Like pick(), for a token that the caller chose. It must survive the sampler's filters.
  Picked take(Token token, Logits logits);

  // What the sampler needs to pick the next token. Its mask is that of mask().
  [[nodiscard]] PickContext context(std::size_t row_size);

  // Like context(), but valid for these logits only, which can be cheaper: the mask may leave out
  // tokens that the sampler's filters would drop anyway.
  [[nodiscard]] PickContext context_for(Logits logits);

  // Whether mask() has this token.
  [[nodiscard]] bool allows_next(Token token, std::size_t row_size);

  // The token that a constraint forces next, if any. mask() then has no other.
  [[nodiscard]] std::optional<Token> forced_token(std::size_t row_size);

  // The two halves of pick(), for a runtime that picks on its own device. The mask stays valid
  // until the next call of mask() or pick().
  [[nodiscard]] TokenMask mask(std::size_t row_size);
  void advance(Picked& picked);  // Sets its `region` and `ends`.

  // False when mask() is the same at every step.
  [[nodiscard]] bool mask_varies() const;

  // Rolling back undoes every token since the checkpoint.
  [[nodiscard]] std::size_t checkpoint() const { return history().reply().size(); }
  void rollback(std::size_t checkpoint);

  // Masks a token at the next position alone, until a rollback to an earlier one. Each call also
  // gives that position new random numbers.
  void forbid(Token token);
  // These two are for the next position as well.
  void forbid_nothing();
  [[nodiscard]] std::size_t forbidden_count() const;

  [[nodiscard]] const Sampler& sampler() const;
  [[nodiscard]] const History& history() const;

  // One line for each setting that is not applied.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  // The time spent in pick().
  [[nodiscard]] std::chrono::nanoseconds picking_time() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
