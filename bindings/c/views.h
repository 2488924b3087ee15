#pragma once

// The structs that C reads. Each view owns the arrays that its struct points to, so it cannot move.

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "boundary.h"
#include "nextok/decode/text_stream.h"
#include "nextok/engine/request.h"

struct nextok_vocabulary : nextok::c::Handle<nextok::c::Kind::vocabulary> {
  nextok::Vocabulary vocabulary;
};

namespace nextok::c {

struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
  ~Immovable() = default;
};

Logits logits_of(const nextok_logits& logits);

RegionMarkers markers_of(const nextok_vocabulary_options& options);

std::vector<const char*> pointers_to(const std::vector<std::string>& strings);

nextok_finish finish_of(FinishReason reason);

// `text` must be a whole string, so that a NUL follows it.
nextok_piece piece_of(const std::string& text, Region region, bool is_marker);

// Reuses its buffer, so repeated assign() calls allocate nothing.
class ScoresView : public nextok_scores, Immovable {
 public:
  const nextok_scores* assign(const Logprobs& scores);
  const nextok_scores* assign(const TokenScores& scores);

 private:
  template <class Scores>
  const nextok_scores* assign_numbers(const Scores& scores);

  std::vector<nextok_alternative> alternatives_;
};

// The record must outlive it.
class RecordView : public nextok_record, Immovable {
 public:
  explicit RecordView(const TokenRecord& record);

 private:
  ScoresView raw_;
  ScoresView policy_;
};

// The step must outlive it.
class StepView : public nextok_step, Immovable {
 public:
  explicit StepView(const Step& step);

 private:
  std::vector<nextok_piece> pieces_;
  std::optional<RecordView> record_;
};

class ReplyView : public nextok_reply, Immovable {
 public:
  explicit ReplyView(Reply given, const std::vector<std::string>& request_warnings = {});

 private:
  Reply reply_;
  std::vector<const char*> warnings_;
  nextok_logprobs logprobs_ = {};
  std::deque<RecordView> records_;
  std::vector<const nextok_record*> record_pointers_;
};

}  // namespace nextok::c
