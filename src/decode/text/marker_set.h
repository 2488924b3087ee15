#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::decoding {

// In marked text, this byte comes before the text of a marker's own token. UTF-8 never has it, so
// ordinary tokens that spell the same text cannot be taken for the marker.
inline constexpr char kMark = '\xFF';

// A byte of an ordinary token, for marked text. The substitute is no UTF-8 either.
constexpr char ordinary(char byte) { return byte == kMark ? '\xFE' : byte; }

// Puts kMark before each of these tokens in a text. Where two start alike, the longer wins.
std::string marked(std::string_view text, std::span<const std::string> tokens);
std::string unmarked(std::string_view text);

// Matches several texts at once, a byte at a time. The caller keeps the state.
class MarkerSet {
 public:
  // The start of one or more of the texts.
  struct Match {
    std::uint32_t index = 0;  // Of the first such text, in sorted order.
    std::uint32_t size = 0;

    auto operator<=>(const Match&) const = default;
  };

  MarkerSet() = default;
  // A text's id is its index here. An empty one is never found.
  explicit MarkerSet(std::span<const std::string> texts);

  // False, with the match unchanged, if no text goes on with this byte.
  bool extend(Match& match, char byte) const;
  // The longest match that ends with this byte, wherever it starts.
  [[nodiscard]] Match search(Match match, char byte) const;

  [[nodiscard]] std::string_view text(Match match) const {
    return match.size == 0 ? ""
                           : std::string_view(entries_[match.index].text).substr(0, match.size);
  }
  // The id of the text that the match is all of.
  [[nodiscard]] std::optional<std::size_t> found(Match match) const {
    const bool is_whole = match.size != 0 && entries_[match.index].text.size() == match.size;
    return is_whole ? std::optional(entries_[match.index].id) : std::nullopt;
  }
  // Whether a longer text starts with the match.
  [[nodiscard]] bool can_grow(Match match) const;

  // Whether `wanted` holds for the id of any text that starts with the match.
  template <class Wanted>
  [[nodiscard]] bool any_of(Match match, const Wanted& wanted) const {
    for (std::size_t at = match.index;
         at < entries_.size() && entries_[at].text.starts_with(text(match)); ++at) {
      if (wanted(entries_[at].id)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct Entry {
    std::string text;
    std::size_t id = 0;

    auto operator<=>(const Entry&) const = default;
  };

  std::vector<Entry> entries_;  // Sorted.
};

}  // namespace nextok::decoding
