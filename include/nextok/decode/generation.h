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
//     drop the other drafts from the cache
//   }
//
// Plain decoding is the step with no drafts. One thread uses it at a time.
class Generation {
 public:
  // Throws SettingError.
  explicit Generation(const DecodeRequest& request, DecodeCallbacks callbacks = {},
                      Speculation speculation = {});
  // For the engine, whose choices share what follows from their settings. Without `keeps_records`,
  // the callbacks and the result have no TokenRecord, and the logprobs are only in last_pick().
  Generation(const DecodeRequest& request, DecodeCallbacks callbacks, Speculation speculation,
             const std::shared_ptr<const decoding::SharedSettings>& shared, bool keeps_records);
  Generation(const Generation&) = delete;
  Generation(Generation&& other) noexcept;
  Generation& operator=(const Generation&) = delete;
  Generation& operator=(Generation&& other) noexcept;
  ~Generation();

  [[nodiscard]] bool finished() const;

  // The drafts for the next step, at most `limit`; there are none before the first token. They stay
  // valid until step() returns. A step need not have any: leave this call out. `sequences` is
  // how many replies the pass decodes, this one included: a draft holds them all up.
  std::span<const Token> draft(std::size_t limit = kMostDraftTokens, std::size_t sequences = 1);

  // Picks from each row in turn and calls back, as long as the picks agree with the drafts. Returns
  // how many drafts stay in the cache. The last token that was picked is never among them.
  std::size_t step(std::span<const Logits> rows);

  // The last pick, which the model has yet to consume.
  [[nodiscard]] const Picked& last_pick() const;
  [[nodiscard]] Token last_token() const { return last_pick().token; }

  // The prompt, the reply and the seed. Between draft() and step() they are without the drafts.
  [[nodiscard]] const PickState& picks() const;

  // Delivers the text that was held back. Call it once, last; also after an error, or to stop
  // early.
  DecodeResult finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
