#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "nextok/decode/vocabulary.h"

namespace nextok::grammar {

// A grammar may apply to only some of a reply. A segmenter is an automaton over the reply's bytes
// that splits it into free text and constrained segments, each of which must match one root of the
// grammar. It serves one reply, and may number its states as it meets them: 0, 1, 2 and so on.
class Segmenter {
 public:
  using State = std::uint32_t;

  // What a byte is.
  enum class Role : std::uint8_t {
    rejected,
    free,
    constrained,  // It starts a segment if the byte before was free, or under another root.
    tentative,    // Constrained, unless the next bytes show that it began free text after all.
  };

  struct Transition {
    Role role = Role::rejected;
    State to = 0;
    std::uint32_t root = 0;
    // The byte completes the delimiter that ends an unquoted string, and the grammar is given NUL
    // in its place. To find the delimiter themselves, the rules would need a state for each of its
    // bytes at each length of the string that they count.
    bool is_delimiter = false;
  };

  Segmenter() = default;
  Segmenter(const Segmenter&) = delete;
  Segmenter& operator=(const Segmenter&) = delete;
  virtual ~Segmenter() = default;

  virtual State start(Region region) = 0;

  Transition step(State from, char byte) {
    if (from >= known_.size()) {
      known_.resize(from + 1);
    }
    std::optional<Transition>& known = known_[from][static_cast<std::uint8_t>(byte)];
    if (!known) {
      known = find_step(from, byte);
    }
    return *known;
  }

  // The role of the reply's end. A constrained end is allowed once its root has matched.
  virtual Transition end(State from) = 0;

 private:
  virtual Transition find_step(State from, char byte) = 0;

  std::vector<std::array<std::optional<Transition>, 256>> known_;  // By state and byte.
};

}  // namespace nextok::grammar
