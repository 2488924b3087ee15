#include "nextok/decode/generation.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "decode/shared_settings.h"
#include "decode/speculation/draft_window.h"
#include "nextok/error.h"

namespace nextok {

struct Generation::State {
  State(const DecodeRequest& request, DecodeCallbacks callbacks, Speculation speculation,
        const std::shared_ptr<const decoding::SharedSettings>& shared, bool keeps_records)
      : picks(request, callbacks.on_row, shared),
        output(keeps_records
                   ? OutputState(request, std::move(callbacks))
                   : OutputState(decoding::without_records(request), std::move(callbacks))),
        drafts(std::move(speculation), picks, *shared) {}

  PickState picks;
  OutputState output;
  decoding::Drafts drafts;
  Picked last;
  std::size_t row_size = 0;  // 0 until the first step.
  std::optional<std::chrono::steady_clock::time_point> pass_start;
  std::size_t consumed = 0;
  std::size_t drafted = 0;
  std::size_t accepted = 0;
};

Generation::Generation(const DecodeRequest& request, DecodeCallbacks callbacks,
                       Speculation speculation)
    : Generation(request, std::move(callbacks), std::move(speculation),
                 std::make_shared<decoding::SharedSettings>(request), true) {}

Generation::Generation(const DecodeRequest& request, DecodeCallbacks callbacks,
                       Speculation speculation,
                       const std::shared_ptr<const decoding::SharedSettings>& shared,
                       bool keeps_records)
    : state_(std::make_unique<State>(request, std::move(callbacks), std::move(speculation), shared,
                                     keeps_records)) {}

Generation::Generation(Generation&& other) noexcept = default;
Generation& Generation::operator=(Generation&& other) noexcept = default;
Generation::~Generation() = default;

bool Generation::finished() const { return state_->output.room() == 0; }

std::span<const Token> Generation::draft(std::size_t limit, std::size_t sequences) {
  State& state = *state_;
  if (sequences == 0) {
    throw InputError("sequences must be at least 1, not 0");
  }
  if (state.row_size == 0 || finished()) {
    return {};
  }
  // A step yields its accepted drafts and one more token, so leave room for that one.
  state.drafts.make(std::min(limit, state.output.room() - 1), state.row_size, sequences);
  state.pass_start = std::chrono::steady_clock::now();
  return state.drafts.drafts();
}

std::size_t Generation::step(std::span<const Logits> rows) {
  State& state = *state_;
  const std::span<const Token> drafts = state.drafts.drafts();
  if (finished()) {
    throw InputError("the reply has finished, and takes no more steps");
  }
  if (rows.size() != drafts.size() + 1) {
    throw InputError("a step with " + std::to_string(drafts.size()) + " drafts needs " +
                     std::to_string(drafts.size() + 1) + " rows, not " +
                     std::to_string(rows.size()));
  }
  if (const auto start = std::exchange(state.pass_start, std::nullopt)) {
    state.drafts.planner().record_pass(std::chrono::steady_clock::now() - *start, drafts.size());
  }
  state.consumed += state.row_size == 0 ? 0U : 1U;
  state.row_size = rows.front().size();
  state.drafted += drafts.size();

  std::size_t kept = 0;
  for (;; ++kept) {
    state.last = state.drafts.verify(kept, rows[kept]);
    const bool agrees = kept < drafts.size() && state.last.token == drafts[kept];
    state.accepted += agrees ? 1U : 0U;
    state.output.confirm(state.last);
    if (!agrees || finished()) {
      break;
    }
  }
  state.consumed += kept;
  state.drafts.clear();
  return kept;
}

const Picked& Generation::last_pick() const { return state_->last; }

const PickState& Generation::picks() const { return state_->picks; }

DecodeResult Generation::finish() {
  State& state = *state_;
  const bool early = !finished();
  state.drafts.finish();
  DecodeResult result = state.output.finish(state.picks);
  if (early && result.finish_reason == FinishReason::length) {
    result.finish_reason = FinishReason::caller;
  }
  result.consumed = state.consumed;
  result.drafted = state.drafted;
  result.accepted = state.accepted;
  return result;
}

}  // namespace nextok
