#include "nextok/decode/output_state.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "decode/constraints/vocabulary_masks.h"
#include "decode/loop/budget.h"
#include "decode/loop/records.h"
#include "decode/text/text_start.h"
#include "decode/text/white_space.h"
#include "nextok/error.h"

namespace nextok {
namespace {

TextStream text_stream_for(const DecodeRequest& request) {
  const DecodeSettings& settings = request.settings;
  const Vocabulary& vocabulary = request.vocabulary;
  validate(settings);
  decoding::check_has_vocabulary(request, !settings.stop.empty(), "stop");
  decoding::check_has_vocabulary(request, settings.stop_at_line_break, "stop_at_line_break");
  decoding::check_has_vocabulary(request, settings.stop_at_sentence_end, "stop_at_sentence_end");
  decoding::check_has_vocabulary(request, settings.max_words != 0, "max_words");
  std::vector<std::string> stops = settings.stop;
  if (settings.stop_at_line_break) {
    stops.insert(stops.end(), decoding::kLineBreaks.begin(), decoding::kLineBreaks.end());
  }
  const decoding::TextStart start = decoding::text_start_of(request);
  constexpr std::size_t kBytesBefore = 32;
  const std::string before = decoding::prompt_tail(request, kBytesBefore) +
                             request.replay_bytes().substr(0, start.replayed);
  return TextStream(vocabulary, {.stop = stops,
                                 .region = request.first_region(),
                                 .starts_text = start.is_new,
                                 .skip = start.replayed,
                                 .stop_at_sentence_end = settings.stop_at_sentence_end,
                                 .max_words = static_cast<std::size_t>(settings.max_words),
                                 .before = start.is_new ? "" : std::string_view(before)});
}

// `count` includes this logprob.
void add_to(LogprobSummary& summary, std::size_t count, double logprob) {
  summary.mean += (logprob - summary.mean) / static_cast<double>(count);
  summary.min = count == 1 ? logprob : std::min(summary.min, logprob);
}

}  // namespace

namespace decoding {

TokenScores scores_of(const Logprobs& logprobs, const Vocabulary& vocabulary, bool redact) {
  TokenScores scores = {
      .logprob = logprobs.logprob, .entropy = logprobs.entropy, .margin = logprobs.margin};
  if (!redact) {
    scores.alternatives.reserve(logprobs.top.size());
    for (const auto& [token, logprob] : logprobs.top) {
      scores.alternatives.push_back(
          {.token = token, .bytes = std::string(vocabulary.bytes(token)), .logprob = logprob});
    }
  }
  return scores;
}

TokenRecord record_of(const Picked& picked, const Vocabulary& vocabulary,
                      const DecodeSettings& settings) {
  const bool redact = picked.region == Region::reasoning && !settings.reveal_reasoning;
  return {.token = redact ? std::nullopt : std::optional(picked.token),
          .bytes = redact ? std::string() : std::string(vocabulary.bytes(picked.token)),
          .region = picked.region,
          .raw = scores_of(picked.raw, vocabulary, redact),
          .policy = scores_of(picked.policy, vocabulary, redact)};
}

}  // namespace decoding

std::string_view to_string(FinishReason reason) {
  switch (reason) {
    case FinishReason::end_token:
      return "end_token";
    case FinishReason::stop_string:
      return "stop_string";
    case FinishReason::caller:
      return "caller";
    case FinishReason::length:
      break;
  }
  return "length";
}

struct OutputState::State {
  const TokenRecord* record(const Picked& picked) {
    if (!result.logprobs) {
      return nullptr;
    }
    if (!picked.has_logprobs) {
      throw SettingError("logprob_level needs logprobs, and the executor's pick gave none");
    }
    LogprobReport& report = *result.logprobs;
    ++report.count;
    add_to(report.raw, report.count, picked.raw.logprob);
    add_to(report.policy, report.count, picked.policy.logprob);
    if (settings.logprob_level != LogprobLevel::tokens) {
      return nullptr;
    }
    return &report.tokens.emplace_back(decoding::record_of(picked, vocabulary, settings));
  }

  void emit(std::span<const TextPiece> pieces) const {
    if (callbacks.on_text) {
      std::ranges::for_each(pieces, std::cref(callbacks.on_text));
    }
  }

  void end(FinishReason reason) {
    result.finish_reason = reason;
    room = 0;
  }

  TextStream text;
  Vocabulary vocabulary;
  DecodeSettings settings;
  DecodeCallbacks callbacks;
  std::size_t replay_bytes = 0;
  std::size_t max_length = 0;  // The request's max_reply_length.
  std::size_t room = 0;
  DecodeResult result = {};
};

OutputState::OutputState(const DecodeRequest& request, DecodeCallbacks callbacks)
    : state_(std::make_unique<State>(State{
          .text = text_stream_for(request),
          .vocabulary = request.vocabulary,
          .settings = request.settings,
          .callbacks = std::move(callbacks),
          .replay_bytes = request.replay_bytes().size(),
          .max_length = request.max_reply_length,
          .room = std::min(decoding::budget_of(request.settings), request.max_reply_length)})) {
  state_->result.replaced_bytes = base::unfinished_bytes(request.replay_bytes());
  if (request.settings.logprob_level != LogprobLevel::off) {
    state_->result.logprobs.emplace();
  }
}

OutputState::OutputState(OutputState&& other) noexcept = default;
OutputState& OutputState::operator=(OutputState&& other) noexcept = default;
OutputState::~OutputState() = default;

std::size_t OutputState::room() const { return state_->room; }

void OutputState::confirm(const Picked& picked) {
  State& state = *state_;
  if (state.room == 0) {
    throw InputError("token " + std::to_string(picked.token) +
                     " comes after the reply has finished");
  }
  if (picked.ends) {
    state.result.end_token = picked.token;
    state.end(FinishReason::end_token);
    return;
  }
  std::vector<Token>& tokens = state.result.tokens;
  tokens.push_back(picked.token);
  state.result.reasoning_tokens += picked.region == Region::reasoning ? 1 : 0;
  state.result.replayed_tokens =
      decoding::count_replayed(tokens, state.replay_bytes, state.vocabulary);
  const std::size_t spent = tokens.size() - state.result.replayed_tokens;
  state.room =
      std::min(decoding::budget_of(state.settings) - spent, state.max_length - tokens.size());
  const TokenRecord* record = state.record(picked);
  if (state.callbacks.on_token) {
    state.callbacks.on_token(picked.token, record);
  }
  const bool may_stop =
      std::cmp_greater(spent, state.settings.min_tokens) && !picked.is_in_unmarked_call;
  state.emit(state.text.push(picked.token, may_stop));
  const bool wanted = !state.callbacks.should_continue || state.callbacks.should_continue();
  if (state.text.stopped() || !wanted) {
    state.end(FinishReason::caller);
  }
}

DecodeResult OutputState::finish(const PickState& picks) {
  State& state = *state_;
  state.room = 0;
  state.emit(state.text.flush());
  DecodeResult result = std::move(state.result);
  if (state.text.stopped()) {
    result.finish_reason = FinishReason::stop_string;
    result.stop_string = state.text.stop_string();
  }
  result.text = state.text.text();
  result.replaced_bytes = std::min(result.replaced_bytes, result.text.size());
  result.seed = picks.sampler().seed();
  result.warnings = picks.warnings();
  result.picking_time = picks.picking_time();
  return result;
}

}  // namespace nextok
