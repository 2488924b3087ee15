#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "nextok/decode/drafter.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/pick_state.h"
#include "nextok/decode/request.h"
#include "nextok/sampling/logits.h"

namespace nextok {

// One reply, a step at a time, for a runtime that runs its own loop over one sequence or many:
//
//   while (!generation.finished()) {
//     drafts = generation.draft();
//     evaluate the prompt, or else last_token(), and then the drafts
//     kept = generation.step(the last drafts.size() + 1 rows);
//     drop the other drafts from the cache, and then generation.rewind() more tokens
//   }
//
// Plain decoding is the step with no drafts. One thread uses it at a time.
class Generation {
 public:
  // Throws SettingError.
  explicit Generation(const DecodeRequest& request, DecodeCallbacks callbacks = {},
                      Speculation speculation = {});
  // For the engine, where the choices of a request share one sampler and its tables. If
  // `keeps_records` is false, no TokenRecord is made, and only last_pick() has a token's logprobs.
  Generation(const DecodeRequest& request, DecodeCallbacks callbacks, Speculation speculation,
             const std::shared_ptr<const decoding::SharedSettings>& shared, bool keeps_records);
  Generation(const Generation&) = delete;
  Generation(Generation&& other) noexcept;
  Generation& operator=(const Generation&) = delete;
  Generation& operator=(Generation&& other) noexcept;
  ~Generation();

  [[nodiscard]] bool finished() const;

  // The drafts for the next step, at most `limit`; there are none before the first token. They stay
  // valid until step() returns. Skip this call for a step without drafts. `sequences` is the batch
  // size of the forward pass, which matters because a draft delays every sequence in it.
  std::span<const Token> draft(std::size_t limit = kMaxDraftTokens, std::size_t sequences = 1);

  // Picks from each row in turn and calls back, as long as the picks agree with the drafts. Returns
  // how many drafts stay in the cache. The last token that was picked is never among them.
  std::size_t step(std::span<const Logits> rows);

  // How many tokens before its drafts the last step took back, after a match of banned_strings.
  // With that setting, the next step throws unless this was called.
  std::size_t rewind();
  // How many of the last picks may start a banned string. They have had no callback yet, and are
  // dropped if the reply is finished early.
  [[nodiscard]] std::size_t held_tokens() const;

  // The last pick that was not held back.
  [[nodiscard]] const Picked& last_pick() const;
  // The reply's last token, which the model has yet to consume.
  [[nodiscard]] Token last_token() const;

  // The prompt, the reply and the seed. Drafts are not included until step() accepts them.
  [[nodiscard]] const PickState& picks() const;

  // Delivers the text that was held back. Call it once, last; also after an error, or to stop
  // early.
  DecodeResult finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
