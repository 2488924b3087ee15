#include "engine/autocomplete/suggestion.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "decode/text/white_space.h"

namespace nextok::engine {
namespace {

using Clock = std::chrono::steady_clock;
using decoding::CharKind;

constexpr std::string_view kReplacement = "\uFFFD";

}  // namespace

bool is_blank(std::string_view text) { return std::ranges::all_of(text, decoding::is_gap_byte); }

Suggestion::Suggestion(const DecodeRequest& request, const CompleteOptions& options,
                       Clock::time_point call_start)
    : options_(&options),
      lattice_(request.vocabulary),
      typed_(request.replay_bytes()),
      start_(decoding::text_start_of(request)),
      call_start_(call_start) {}

void Suggestion::take(Step& step, NextTokens row) {
  first_step_ = first_step_.value_or(Clock::now());
  lattice_.append(step.token, std::move(row));
  add_text(step.finish_reason ? without_cut_character(step.text) : step.text);
  if (step.finish_reason) {
    end_at(text_.size());
  }
  if (is_cut_) {
    step.finish_reason = FinishReason::stop_string;
  }
  const std::size_t start = std::exchange(streamed_, settled_size());
  if (const std::string_view settled = std::string_view(text_).substr(start, streamed_ - start);
      settled != step.text) {
    step.text = settled;
    step.pieces.assign(settled.empty() ? 0 : 1, {step.text});
  }
}

std::string_view Suggestion::first_word() const {
  const std::string_view whole = words_.empty() ? "" : std::string_view(words_.front().text);
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view from_here = rest;
    if (const CharKind kind = decoding::kind_of(base::take_char(rest));
        kind == CharKind::letter || kind == CharKind::ideograph) {
      return from_here;
    }
  }
  return is_blank(whole) ? "" : whole;
}

std::size_t Suggestion::first_word_end() const {
  return words_.empty() ? SIZE_MAX : text_start() + words_.front().text.size();
}

Candidate Suggestion::finish(Reply reply) {
  if (!has_ended_) {  // The caller stopped it, which released the text that was held back.
    add_text(without_cut_character(std::string_view(reply.text).substr(text_.size())));
    end_at(text_.size());
  }
  reply.text = text_;
  reply.replaced_bytes = std::min(reply.replaced_bytes, text_.size());
  if (is_cut_) {
    reply.finish_reason = FinishReason::stop_string;
  }
  // If the typed text ends inside a character, the reply starts with all of that. A reply that
  // fails to finish it has U+FFFD there, and suggests nothing.
  const std::size_t cut = base::unfinished_bytes(typed_);
  if (words_.empty() || !text_.starts_with(typed_.substr(typed_.size() - cut))) {
    return {.reply = std::move(reply)};
  }
  words_.front().text.erase(0, cut);
  return {.text = text_.substr(cut),
          .confidence = words_.front().confidence,
          .reply = std::move(reply),
          .words = std::move(words_)};
}

// A reply that ends inside a character has U+FFFD there, which nobody wants inserted.
std::string_view Suggestion::without_cut_character(std::string_view end) const {
  const bool is_cut = base::unfinished_bytes(lattice_.bytes()) != 0 && end.ends_with(kReplacement);
  return end.substr(0, end.size() - (is_cut ? kReplacement.size() : 0));
}

void Suggestion::add_text(std::string_view text) {
  std::size_t offset = text_.size();
  text_ += text;
  while (offset < text_.size() && !has_ended_) {
    const std::size_t start = offset;
    const char32_t code = base::read_next(text_, offset);
    if (const std::size_t end = finder_.step(code, start, offset); end != 0) {
      add_word(end, true);
    }
    if (!has_ended_) {
      check_line(code, start);
    }
  }
}

void Suggestion::check_line(char32_t code, std::size_t offset) {
  bool cuts = false;
  if (code == '\n' || code == '\r') {
    cuts = !line_break_ && offset != 0 && is_late();
    line_break_ = line_break_.value_or(offset);
    indent_ = 0;
  } else if (code == ' ' || code == '\t') {
    ++indent_;
  } else if (line_break_ && indent_ < options_->lines.min_indent) {
    cuts = true;
  } else {
    line_break_.reset();
  }
  if (cuts) {
    is_cut_ = true;
    end_at(line_break_.value_or(offset));
  }
}

void Suggestion::add_word(std::size_t end, bool is_word) {
  const std::string_view text = std::string_view(text_).substr(words_size_, end - words_size_);
  const std::size_t start = text_start() + words_size_;
  // An ideograph is a word whatever follows it.
  std::size_t last = text.size();
  const bool may_go_on =
      is_word && decoding::kind_of(base::read_previous(text, last)) == CharKind::letter;
  const double typed = lattice_.probability(typed_.size(), false);
  // Where the tokens were not UTF-8, the text has other bytes, which nobody would have typed.
  const bool is_spelled =
      start <= lattice_.bytes().size() && lattice_.bytes().substr(start).starts_with(text);
  // White space alone would have the chance of every word that it may start, and outrank them all.
  const bool is_worth_showing = is_spelled && !(words_.empty() && is_blank(text));
  const double own = is_worth_showing && typed > 0
                         ? lattice_.probability(start + text.size(), may_go_on) / typed
                         : 0;
  const double confidence = std::min(own, words_.empty() ? 1 : words_.back().confidence);
  const bool is_doubtful = confidence < options_->min_confidence;
  // A doubtful first word stays, to show what was withheld.
  if (!is_doubtful || words_.empty()) {
    words_.push_back({std::string(text), confidence});
    words_size_ = end;
  }
  if (is_doubtful) {
    text_.resize(words_size_);
    has_ended_ = is_cut_ = true;
  }
}

// Keeps this much of the text, and makes words of the rest of that.
void Suggestion::end_at(std::size_t size) {
  if (const std::size_t end = finder_.open_end(); !has_ended_ && end != 0 && end <= size) {
    add_word(end, true);
  }
  if (!has_ended_ && size > words_size_) {
    add_word(size, false);
  }
  text_.resize(words_size_);
  has_ended_ = true;
}

bool Suggestion::is_late() const {
  const auto& [min_indent, prompt_time, reply_time] = options_->lines;
  const Clock::time_point first = first_step_.value_or(call_start_);
  return (prompt_time && first - call_start_ > *prompt_time) ||
         (reply_time && Clock::now() - first > *reply_time);
}

std::size_t Suggestion::settled_size() const {
  if (options_->min_confidence > 0) {
    const bool is_shown = !words_.empty() && words_.front().confidence >= options_->min_confidence;
    return is_shown ? words_size_ : 0;
  }
  const bool may_be_cut = !has_ended_ && options_->lines.min_indent != 0;
  return may_be_cut ? line_break_.value_or(text_.size()) : text_.size();
}

// The offset of the text's first byte among those of the tokens.
std::size_t Suggestion::text_start() const {
  return start_.replayed + (start_.drops_space && lattice_.bytes().starts_with(' ') ? 1 : 0);
}

}  // namespace nextok::engine
