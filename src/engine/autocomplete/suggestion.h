#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/text_start.h"
#include "decode/text/words.h"
#include "engine/autocomplete/lattice.h"
#include "nextok/decode/request.h"
#include "nextok/engine/complete.h"

namespace nextok::engine {

// Whether a text is empty, or only white space.
bool is_blank(std::string_view text);

// The text of one candidate, as its steps come. It splits that into words, gives each its
// confidence, and decides where min_confidence and the line limits cut it.
class Suggestion {
 public:
  // `request` is the healed one. `options` must outlive it.
  Suggestion(const DecodeRequest& request, const CompleteOptions& options,
             std::chrono::steady_clock::time_point call_start);

  // Takes the next step, and the row that it was picked from. It leaves in the step only text that
  // no cut can take back, and sets its finish_reason if the suggestion ends there.
  void take(Step& step, NextTokens row);

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] bool has_first_word() const { return has_ended_ || !words_.empty(); }
  // Without the white space and punctuation before it, unless punctuation is all there is.
  [[nodiscard]] std::string_view first_word() const;
  // Where that ends among the bytes of the reply's tokens, or SIZE_MAX while that is not known.
  [[nodiscard]] std::size_t first_word_end() const;

  Candidate finish(Reply reply);

 private:
  [[nodiscard]] std::string_view without_cut_character(std::string_view end) const;
  void add_text(std::string_view text);
  void check_line(char32_t code, std::size_t offset);
  void add_word(std::size_t end, bool is_word);
  void end_at(std::size_t size);
  [[nodiscard]] bool is_late() const;
  [[nodiscard]] std::size_t settled_size() const;
  [[nodiscard]] std::size_t text_start() const;

  const CompleteOptions* options_;
  Lattice lattice_;
  std::string typed_;  // The bytes that healing makes the reply repeat.
  decoding::TextStart start_;
  std::chrono::steady_clock::time_point call_start_;
  std::optional<std::chrono::steady_clock::time_point> first_step_;

  std::string text_;
  decoding::WordFinder finder_;
  std::vector<Word> words_;
  std::size_t words_size_ = 0;  // The bytes of text_ that they cover.
  std::size_t streamed_ = 0;
  // The first line break in the white space that the text ends with, and that line's indentation.
  std::optional<std::size_t> line_break_;
  std::size_t indent_ = 0;
  bool has_ended_ = false;
  bool is_cut_ = false;
};

}  // namespace nextok::engine
