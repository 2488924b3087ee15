#include "engine/reply/reply_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "decode/loop/records.h"
#include "decode/shared_settings.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Lowers the limits on the reply to what the context has room for.
DecodeRequest within_context(DecodeRequest request, std::size_t context) {
  DecodeSettings& settings = request.settings;
  validate(settings);
  const auto room = static_cast<std::int64_t>(context - request.prompt.size());
  settings.max_tokens = settings.max_tokens < 0 ? room : std::min(room, settings.max_tokens);
  settings.min_tokens = std::min(settings.min_tokens, room);
  request.max_reply_length = context - request.prompt.size();
  return request;
}

}  // namespace

ReplyState::ReplyState(Transcript transcript, ReplySetup setup)
    : setup_(std::move(setup)),
      choice_(transcript.request.choice),
      picks_(std::move(transcript.picks)),
      ended_early_(transcript.ended_early) {
  rebuild(true);
  free_idle_generation();
}

TranscriptView ReplyState::transcript() const {
  const ReplyStart& start = *setup_.start;
  return {.request = start.request,
          .sampling = start.sampling->settings,
          .choice = choice_,
          .prompt_tokens = start.prompt_tokens,
          .draft = start.draft,
          .picks = picks_,
          .ended_early = ended_early_,
          .dropped_tokens = start.dropped_tokens};
}

std::span<const Token> ReplyState::computed_tokens() const {
  // With max_tokens 0 no step follows, so the whole prompt is evaluated.
  const bool is_prefill_only = finished() && picks_.empty();
  return tokens().first(tokens_.size() - (is_prefill_only ? 0 : 1));
}

std::size_t ReplyState::held_tokens() const {
  return tokens_.size() - setup_.start->request.prompt.size() - picks_.size();
}

std::span<const Token> ReplyState::draft(std::size_t limit, std::size_t sequences) {
  Generation& generation = this->generation();
  needs_rebuild_ = true;
  const std::span<const Token> drafts = generation.draft(limit, sequences);
  needs_rebuild_ = false;
  return drafts;
}

void ReplyState::step(std::span<const Logits> rows) {
  Generation& generation = this->generation();
  needs_rebuild_ = true;
  tokens_.resize(tokens_.size() - held_tokens());
  generation.step(rows);
  generation.rewind();  // The slot is cut back to computed_tokens() after every step.
  if (generation.last_pick().ends) {
    add_step(nullptr);
  }
  const auto held = generation.picks().history().reply().last(generation.held_tokens());
  tokens_.insert(tokens_.end(), held.begin(), held.end());
  if (generation.finished()) {
    set_result();
  }
  free_idle_generation();
  needs_rebuild_ = false;
}

void ReplyState::recover() {
  if (needs_rebuild_) {
    truncate(picks_.size());
  }
}

void ReplyState::truncate(std::size_t picks) {
  if (generation_ || result_) {
    const DecodeResult old = result_ ? *result_ : generation_.value().finish();
    if (result_) {
      drafted_ = accepted_ = 0;
      picking_time_ = {};
    }
    drafted_ += old.drafted;
    accepted_ += old.accepted;
    picking_time_ += old.picking_time;
  }
  picks_.resize(picks);
  ended_early_ = false;
  steps_.clear();
  rebuild(false);
}

void ReplyState::drop_held() {
  recover();
  if (held_tokens() != 0) {
    truncate(picks_.size());
  }
}

void ReplyState::end_early() {
  if (!finished()) {
    static_cast<void>(generation());
    tokens_.resize(tokens_.size() - held_tokens());
    ended_early_ = true;
    set_result();
  }
}

const DecodeResult& ReplyState::result() const { return result_.value(); }

void ReplyState::release() {
  generation_.reset();
  result_ = DecodeResult();
  tokens_ = std::vector<Token>();
  picks_ = std::vector<Picked>();
}

Generation& ReplyState::generation() {
  if (!generation_) {
    rebuild(false);
  }
  return generation_.value();
}

// A Generation can take megabytes, for its history, counts and stop matchers. So it is freed while
// a queued choice has yet to get a slot, and while a server's finished reply has yet to be read.
void ReplyState::free_idle_generation() {
  if (finished() ? !setup_.keeps_records
                 : setup_.is_queued && picks_.size() <= 1 && !may_rewind()) {
    picking_time_ += generation_.value().picks().picking_time();
    generation_.reset();
  }
}

// Makes a new Generation, and replays each pick from a row of logits that allows only that token.
// That restores the history, the constraints and the withheld text. picks_ keeps the true logprobs.
void ReplyState::rebuild(bool emits_steps) {
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  needs_rebuild_ = true;
  generation_.reset();
  result_.reset();
  rows_.clear();
  emits_steps_ = emits_steps;
  DecodeRequest request = within_context(transcript().whole_request(), setup_.context);
  request.restored_tokens = picks_.size();
  if (setup_.constraints) {
    request.constraints = setup_.constraints();
    constraints_run_anywhere_ = std::ranges::all_of(
        request.constraints, [](const auto& each) { return each && each->runs_on_any_thread(); });
  }
  const DraftOptions& draft = setup_.start->draft;
  // The extra token keeps the first pick from doubling the vector's capacity.
  tokens_.reserve(request.prompt.size() + picks_.size() + 1);
  tokens_ = request.prompt;
  Generation& generation =
      generation_.emplace(request, callbacks(),
                          Speculation{.drafter = setup_.make_drafter(draft),
                                      .mode = draft.mode,
                                      .tokens = draft.tokens,
                                      .adapts = draft.adapts},
                          setup_.start->sampling->prepared, setup_.keeps_records);
  replayed_ = !picks_.empty();
  std::vector<float> row(replayed_ ? setup_.row_size : 0, kNever);
  const Logits logits(row);
  for (Picked& picked : picks_) {
    float& logit = row.at(static_cast<std::size_t>(picked.token));
    logit = 0;
    generation.step({&logits, 1});
    generation.rewind();
    logit = kNever;
    picked.region = generation.last_pick().region;
    picked.is_in_unmarked_call = generation.last_pick().is_in_unmarked_call;
    picked.ends = generation.last_pick().ends;
    if (picked.ends) {
      add_step(nullptr);
    }
  }
  picking_time_ -= generation.picks().picking_time();
  if (const auto logprobs = replayed_ && emits_steps ? logprobs_of_picks() : std::nullopt) {
    for (std::size_t index = 0; index < logprobs->tokens.size(); ++index) {
      steps_[index].record = logprobs->tokens[index];
    }
  }
  if (generation.finished() || ended_early_) {
    set_result();
  }
  emits_steps_ = true;
  needs_rebuild_ = false;
}

DecodeCallbacks ReplyState::callbacks() {
  DecodeCallbacks callbacks = {
      .on_token = [this](Token /*token*/, const TokenRecord* record) { add_step(record); },
      .on_text =
          [this](const TextPiece& piece) {
            if (emits_steps_ && !steps_.empty()) {
              steps_.back().text += piece.text;
              steps_.back().pieces.push_back(
                  {std::string(piece.text), piece.region, piece.is_marker});
            }
          }};
  if (setup_.keep_rows || setup_.on_row) {
    callbacks.on_row = std::bind_front(&ReplyState::read_row, this);
  }
  return callbacks;
}

void ReplyState::read_row(const Picked& picked, Logits logits, TokenMask mask) {
  const std::span<const Token> before = generation_.value().picks().history().reply();
  if (before.size() < picks_.size()) {
    return;  // A replayed pick, whose row is not real.
  }
  if (setup_.on_row) {
    setup_.on_row(before, picked.token, logits);
  }
  if (setup_.keep_rows) {
    Step& step = rows_[before.size()];
    step.logits = widen(logits);
    step.mask.assign(mask.begin(), mask.end());
  }
}

void ReplyState::add_step(const TokenRecord* record) {
  const std::size_t index = tokens_.size() - setup_.start->request.prompt.size();
  const Picked& picked = generation_.value().last_pick();
  if (index == picks_.size()) {
    picks_.push_back(picked);
  }
  tokens_.push_back(picked.token);
  if (!emits_steps_) {
    return;
  }
  auto row = rows_.extract(index);
  Step& step = steps_.emplace_back(row ? std::move(row.mapped()) : Step());
  step.choice = choice_;
  step.token = picked.token;
  step.ends = picked.ends;
  step.end_was_best = picks_[index].end_was_best;
  if (record != nullptr) {
    step.record = *record;
  } else if (const DecodeRequest& request = setup_.start->request;
             request.settings.logprob_level == LogprobLevel::tokens) {
    step.record = decoding::record_of(picks_[index], request.vocabulary, request.settings);
  }
  if (!setup_.keeps_records) {
    picks_[index].raw.top = std::vector<TokenLogprob>();
    picks_[index].policy.top = std::vector<TokenLogprob>();
  }
}

void ReplyState::set_result() {
  DecodeResult& result = result_.emplace(generation_.value().finish());
  result.drafted += drafted_;
  result.accepted += accepted_;
  result.picking_time += picking_time_;
  if (replayed_) {
    result.logprobs = logprobs_of_picks();
  }
  const std::int64_t wanted = setup_.start->request.settings.max_tokens;
  if (result.finish_reason == FinishReason::length &&
      std::cmp_not_equal(result.tokens.size() - result.replayed_tokens, wanted)) {
    result.warnings.push_back(fmt::format(
        "the reply ends early: the {} of {} tokens is full",
        setup_.is_memory_bound ? "cache_memory (--cache-memory)" : "context", setup_.context));
  }
  if (emits_steps_ && !steps_.empty()) {
    steps_.back().finish_reason = result.finish_reason;
  }
}

std::optional<LogprobReport> ReplyState::logprobs_of_picks() const {
  if (setup_.start->request.settings.logprob_level == LogprobLevel::off) {
    return std::nullopt;
  }
  const DecodeRequest request = transcript().whole_request();
  OutputState output(setup_.keeps_records ? request : decoding::without_records(request), {});
  for (const Picked& picked : picks_) {
    output.confirm(picked);
  }
  return output.finish(generation_.value().picks()).logprobs;
}

}  // namespace nextok::engine
