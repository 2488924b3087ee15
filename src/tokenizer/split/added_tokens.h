#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/token.h"

namespace nextok::tokenizer {

// A token that is sought in the text as a whole, before the text is split into words.
struct AddedToken {
  std::string text;
  Token token = 0;
  int options = 0;  // As in Definition::added_options.
  bool is_marker = false;
};

// Offsets in a text.
struct ByteRange {
  std::size_t start = 0;
  std::size_t end = 0;
};

// Which markers are to be found.
struct MarkerFilter {
  bool finds_any = false;
  std::span<const ByteRange> plain = {};  // In order. A marker that touches one is not found.
  std::ptrdiff_t offset = 0;              // Of the searched text, in the text of those ranges.
};

// Finds added tokens as tokenizers does: the leftmost, and of those the longest.
class AddedTokens {
 public:
  struct Match {
    Token token = 0;
    ByteRange range;  // With the white space that the token swallows.
  };

  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // The first match that lies at or after `from`.
  [[nodiscard]] std::optional<Match> find(std::string_view text, std::size_t from,
                                          const MarkerFilter& filter) const;

 private:
  [[nodiscard]] const AddedToken* longest_at(std::string_view text, std::size_t at,
                                             const MarkerFilter& filter) const;

  std::vector<AddedToken> tokens_;  // Sorted by their text.
  // By first byte: whether any token starts with it, and whether one that is no marker does.
  std::array<bool, 256> starts_any_ = {};
  std::array<bool, 256> starts_text_ = {};
  bool has_text_ = false;
};

}  // namespace nextok::tokenizer
