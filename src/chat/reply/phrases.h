#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/marker_set.h"

namespace nextok::chat {

// Matches one of a format's fixed texts, from its start. A text may hold placeholders.
class Phrases {
 public:
  struct Match {
    decoding::MarkerSet::Match text = {};
    std::uint8_t run = 0;  // Bytes so far of a placeholder, or of white space that is not its own.

    [[nodiscard]] bool empty() const { return text.size == 0; }
    auto operator<=>(const Match&) const = default;
  };

  Phrases() = default;
  // A text's id is its index here.
  explicit Phrases(std::vector<std::string> texts);

  // False, with the match unchanged, if no text goes on with this byte. If it is `loose`, white
  // space may be left out, or added after a tag or a sign of JSON.
  bool take(Match& match, char byte, bool loose = false) const;

  // The id of the text that the match is all of. A longer one may yet follow.
  [[nodiscard]] std::optional<std::size_t> found(const Match& match) const {
    return texts_.found(match.text);
  }
  [[nodiscard]] bool is_final(const Match& match) const;
  // Placeholders are a byte each in it.
  [[nodiscard]] std::string_view text(const Match& match) const { return texts_.text(match.text); }

  // Whether `wanted` holds for the id of any text that the match may become.
  template <class Wanted>
  [[nodiscard]] bool any_of(const Match& match, const Wanted& wanted) const {
    return texts_.any_of(match.text, wanted);
  }

  // The size of a match of this text.
  static std::size_t size_of(std::string_view text);

 private:
  bool take_exactly(Match& match, char byte) const;

  decoding::MarkerSet texts_;
};

}  // namespace nextok::chat
