#include "nextok/decode/generation.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "decode/loop/backtracker.h"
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
        drafts(std::move(speculation), picks, *shared) {
    if (const decoding::PhraseSet* phrases = shared->banned_phrases()) {
      backtracker.emplace(request, *phrases, picks);
    }
  }

  // Picks from the row that follows `index` accepted drafts, and confirms what is final.
  void advance(std::size_t index, Logits row) {
    if (!backtracker) {
      confirm(drafts.verify(index, row));
      return;
    }
    backtracker->advance(row, [&] { return drafts.verify(index, row); });
    // Where the reply ends, no phrase can be completed any more.
    const bool is_last = backtracker->holds_end() || backtracker->held() >= output.room();
    while (output.room() != 0 && backtracker->held() != 0 &&
           (is_last || backtracker->has_safe_pick())) {
      confirm(backtracker->release());
    }
    if (output.room() == 0) {
      backtracker->drop_held();
    }
  }

  void confirm(Picked picked) {
    last = std::move(picked);
    output.confirm(last);
  }

  PickState picks;
  OutputState output;
  decoding::Drafts drafts;
  std::optional<decoding::Backtracker> backtracker;  // With banned_strings.
  Picked last;
  std::size_t rewound = 0;
  bool owes_rewind = false;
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
  state.drafts.make(std::min(limit, state.output.room() - held_tokens() - 1), state.row_size,
                    sequences);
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
  if (state.owes_rewind) {
    throw SettingError("banned_strings",
                       "banned_strings needs a loop that calls rewind() after each step");
  }
  if (const auto start = std::exchange(state.pass_start, std::nullopt)) {
    state.drafts.planner().record_pass(std::chrono::steady_clock::now() - *start, drafts.size());
  }
  state.row_size = rows.front().size();
  state.drafted += drafts.size();

  const std::size_t first = state.picks.checkpoint();  // The position of the first row's token.
  for (std::size_t index = 0;; ++index) {
    state.advance(index, rows[index]);
    const std::span<const Token> reply = state.picks.history().reply();
    const bool agrees =
        index < drafts.size() && reply.size() == first + index + 1 && reply.back() == drafts[index];
    state.accepted += agrees ? 1U : 0U;
    if (!agrees || finished()) {
      break;
    }
  }
  state.consumed = state.picks.checkpoint() - 1;
  state.rewound = first - std::min(first, state.consumed);
  state.owes_rewind = state.backtracker.has_value();
  if (state.rewound != 0) {
    state.drafts.restart();
  }
  state.drafts.clear();
  return state.consumed - std::min(first, state.consumed);
}

std::size_t Generation::rewind() {
  state_->owes_rewind = false;
  return state_->rewound;
}

std::size_t Generation::held_tokens() const {
  return state_->backtracker ? state_->backtracker->held() : 0;
}

const Picked& Generation::last_pick() const { return state_->last; }

Token Generation::last_token() const {
  return held_tokens() == 0 ? state_->last.token : state_->picks.history().reply().back();
}

const PickState& Generation::picks() const { return state_->picks; }

DecodeResult Generation::finish() {
  State& state = *state_;
  const bool early = !finished();
  state.drafts.finish();
  DecodeResult result = state.output.finish(state.picks);
  if (early && result.finish_reason == FinishReason::length) {
    result.finish_reason = FinishReason::caller;
  }
  if (state.backtracker) {
    std::ranges::move(state.backtracker->warnings(), std::back_inserter(result.warnings));
  }
  if (state.drafts.has_changed_mode()) {
    result.warnings.emplace_back(
        "draft_mode rejection is not applied: banned_strings uses coupled drafts");
  }
  result.consumed = state.consumed;
  result.drafted = state.drafted;
  result.accepted = state.accepted;
  return result;
}

}  // namespace nextok
