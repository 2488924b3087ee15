#pragma once

#include <cstdint>

#include "nextok/decode/vocabulary.h"

namespace nextok::grammar {

// Says which bytes of a reply a part of a Program applies to, as an automaton over them. It serves
// one reply, and may number its states as it meets them: 0, 1, 2 and so on.
class Frame {
 public:
  using State = std::uint32_t;

  enum class Role : std::uint8_t {
    refused,
    outside,  // Of every part.
    inside,   // A part starts with a byte that follows one of no part, or of another.
    unsure,   // Inside, unless it turns out to belong to a marker.
  };

  struct Move {
    Role role = Role::refused;
    State to = 0;
    std::uint32_t part = 0;
    // The byte ends a text that has no quotes, and the part reads it as NUL. Rules could tell that
    // end from the text only with a state for each byte of it, at each length that they count.
    bool is_delimiter = false;
  };

  Frame() = default;
  Frame(const Frame&) = delete;
  Frame(Frame&&) = delete;
  Frame& operator=(const Frame&) = delete;
  Frame& operator=(Frame&&) = delete;
  virtual ~Frame() = default;

  virtual State start(Region region) = 0;
  virtual Move step(State from, char byte) = 0;

  // The role of the reply's end. It is allowed inside a part once that part is whole.
  virtual Move end(State from) = 0;
};

}  // namespace nextok::grammar
