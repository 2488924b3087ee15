#pragma once

// The structs that C reads. Each view holds the arrays that its struct points to, and so stays
// where it was made.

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

struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() = default;
};

Logits logits_of(const nextok_logits& logits);

std::vector<const char*> pointers_to(const std::vector<std::string>& strings);

nextok_finish finish_of(FinishReason reason);

// `text` must be a whole string, so that a NUL follows it.
nextok_piece piece_of(const std::string& text, Region region, bool is_marker);

// Shown again and again, it allocates nothing.
class ScoresView : public nextok_scores, Pinned {
 public:
  const nextok_scores* show(const Logprobs& scores);
  const nextok_scores* show(const TokenScores& scores);

 private:
  template <class Scores>
  const nextok_scores* show_numbers(const Scores& scores);

  std::vector<nextok_alternative> alternatives_;
};

// The record must outlive it.
class RecordView : public nextok_record, Pinned {
 public:
  explicit RecordView(const TokenRecord& record);

 private:
  ScoresView raw_;
  ScoresView policy_;
};

// The step must outlive it.
class StepView : public nextok_step, Pinned {
 public:
  explicit StepView(const Step& step);

 private:
  std::vector<nextok_piece> pieces_;
  std::optional<RecordView> record_;
};

class ReplyView : public nextok_reply, Pinned {
 public:
  // `earlier` are the warnings of the request.
  explicit ReplyView(Reply given, const std::vector<std::string>& earlier = {});

 private:
  Reply reply_;
  std::vector<const char*> warnings_;
  nextok_logprobs logprobs_ = {};
  std::deque<RecordView> records_;
  std::vector<const nextok_record*> record_pointers_;
};

}  // namespace nextok::c
