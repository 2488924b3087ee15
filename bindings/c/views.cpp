#include "views.h"

#include <chrono>
#include <utility>

namespace nextok::c {
namespace {

double seconds_of(std::chrono::duration<double> time) { return time.count(); }

}  // namespace

Logits logits_of(const nextok_logits& logits) {
  const LogitType type = enum_of(logits.type, LogitType::bf16, "the type of the logits");
  const std::size_t width = type == LogitType::f32 ? sizeof(float) : sizeof(Float16);
  if (reinterpret_cast<std::uintptr_t>(logits.data) % width != 0) {
    refuse("the row of logits", "is not aligned for its type");
  }
  return {logits.data, logits.count, type};
}

RegionMarkers markers_of(const nextok_vocabulary_options& options) {
  return {string_or(options.reasoning_open), string_or(options.reasoning_close),
          string_or(options.tool_call_open), string_or(options.tool_call_close)};
}

std::vector<const char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), [](const auto& each) { return each.c_str(); });
  return pointers;
}

nextok_finish finish_of(FinishReason reason) {
  switch (reason) {
    case FinishReason::length:
      return NEXTOK_FINISH_LENGTH;
    case FinishReason::end_token:
      return NEXTOK_FINISH_END_TOKEN;
    case FinishReason::stop_string:
      return NEXTOK_FINISH_STOP_STRING;
    case FinishReason::caller:
      break;
  }
  return NEXTOK_FINISH_CALLER;
}

nextok_piece piece_of(const std::string& text, Region region, bool is_marker) {
  return {text.c_str(), text.size(), static_cast<nextok_region>(region), is_marker ? 1 : 0};
}

template <class Scores>
const nextok_scores* ScoresView::assign_numbers(const Scores& scores) {
  return &(static_cast<nextok_scores&>(*this) = {.struct_size = sizeof(nextok_scores),
                                                 .logprob = scores.logprob,
                                                 .entropy = scores.entropy,
                                                 .margin = scores.margin,
                                                 .alternatives = alternatives_.data(),
                                                 .alternative_count = alternatives_.size()});
}

const nextok_scores* ScoresView::assign(const Logprobs& scores) {
  alternatives_.clear();
  for (const TokenLogprob& each : scores.top) {
    alternatives_.push_back({each.logprob, "", 0, each.token});
  }
  return assign_numbers(scores);
}

const nextok_scores* ScoresView::assign(const TokenScores& scores) {
  alternatives_.clear();
  for (const Alternative& each : scores.alternatives) {
    alternatives_.push_back({each.logprob, each.bytes.c_str(), each.bytes.size(), each.token});
  }
  return assign_numbers(scores);
}

RecordView::RecordView(const TokenRecord& record)
    : nextok_record{.struct_size = sizeof(nextok_record),
                    .bytes = record.bytes.c_str(),
                    .byte_count = record.bytes.size(),
                    .token = record.token.value_or(-1),
                    .region = static_cast<nextok_region>(record.region)} {
  raw = raw_.assign(record.raw);
  policy = policy_.assign(record.policy);
}

StepView::StepView(const Step& step)
    : nextok_step{
          .struct_size = sizeof(nextok_step),
          .text = step.text.c_str(),
          .text_size = step.text.size(),
          .piece_count = step.pieces.size(),
          .token = step.token,
          .ends = step.ends ? 1 : 0,
          .end_was_best = step.end_was_best ? 1 : 0,
          .finish = step.finish_reason ? finish_of(*step.finish_reason) : NEXTOK_FINISH_NONE} {
  for (const StepText& piece : step.pieces) {
    pieces_.push_back(piece_of(piece.text, piece.region, piece.is_marker));
  }
  pieces = pieces_.data();
  record = step.record ? &record_.emplace(*step.record) : nullptr;
}

ReplyView::ReplyView(Reply given, const std::vector<std::string>& request_warnings)
    : reply_(std::move(given)) {
  reply_.warnings.insert(reply_.warnings.begin(), request_warnings.begin(), request_warnings.end());
  warnings_ = pointers_to(reply_.warnings);
  if (const std::optional<LogprobReport>& report = reply_.logprobs) {
    for (const TokenRecord& record : report->tokens) {
      record_pointers_.push_back(&records_.emplace_back(record));
    }
    logprobs_ = {.struct_size = sizeof(nextok_logprobs),
                 .raw_mean = report->raw.mean,
                 .raw_min = report->raw.min,
                 .policy_mean = report->policy.mean,
                 .policy_min = report->policy.min,
                 .records = record_pointers_.data(),
                 .record_count = record_pointers_.size()};
  }
  static_cast<nextok_reply&>(*this) = {.struct_size = sizeof(nextok_reply),
                                       .text = reply_.text.c_str(),
                                       .text_size = reply_.text.size(),
                                       .replaced_bytes = reply_.replaced_bytes,
                                       .tokens = reply_.tokens.data(),
                                       .token_count = reply_.tokens.size(),
                                       .logprobs = reply_.logprobs ? &logprobs_ : nullptr,
                                       .warnings = warnings_.data(),
                                       .warning_count = warnings_.size(),
                                       .seed = reply_.seed,
                                       .prompt_tokens = reply_.prompt_tokens,
                                       .cached_tokens = reply_.cached_tokens,
                                       .dropped_tokens = reply_.dropped_tokens,
                                       .evaluated_tokens = reply_.evaluated_tokens,
                                       .prefill_seconds = seconds_of(reply_.prefill_time),
                                       .decode_seconds = seconds_of(reply_.decode_time),
                                       .finish = finish_of(reply_.finish_reason),
                                       .end_token = reply_.end_token.value_or(-1),
                                       .reasoning_tokens = reply_.reasoning_tokens};
}

}  // namespace nextok::c

void nextok_reply_free(nextok_reply* reply) { delete static_cast<nextok::c::ReplyView*>(reply); }
