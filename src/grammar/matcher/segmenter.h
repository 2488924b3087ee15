#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "nextok/decode/vocabulary.h"

namespace nextok::grammar {

// A grammar may apply to only some of a reply. A segmenter is an automaton over the reply's bytes
// that splits it into free text and constrained segments, each of which must match one root of the
// grammar. It serves one reply, and may number its states as it meets them: 0, 1, 2 and so on.
//
// It may also translate a segment, so that a grammar for JSON constrains another notation.
class Segmenter {
 public:
  using State = std::uint32_t;

  // What a byte is.
  enum class Role : std::uint8_t {
    rejected,
    free,
    constrained,  // It starts a segment if the byte before was free, or under another root.
    tentative,    // Constrained, unless the next bytes show that it began free text after all.
    closing,      // Free, if the root has matched.
  };

  // What the grammar is given in place of a byte.
  struct Translation {
    std::string text;
    // Where the next bytes have yet to settle what these mean, the texts that they may come to. The
    // grammar must allow one, or the reply would be in a dead end.
    std::vector<std::string> outcomes = {};

    auto operator<=>(const Translation&) const = default;
  };

  struct Transition {
    Role role = Role::rejected;
    State to = 0;
    std::uint32_t root = 0;
    const Translation* translation = nullptr;  // Null if the grammar is given the byte itself.
    bool is_string_text = false;  // It is inside a string, where any text would be allowed.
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
    if (!known_[from]) {
      known_[from] = std::make_unique<Row>();
    }
    std::optional<Transition>& known = (*known_[from])[static_cast<std::uint8_t>(byte)];
    if (!known) {
      known = find_step(from, byte);
    }
    return *known;
  }

  // The role of the reply's end. A constrained end is allowed once its root has matched.
  virtual Transition end(State from) = 0;

  // The state after a whole token whose bytes lead from one state to another. `counted` starts at
  // 0 and goes from token to token, for a limit on their number.
  virtual State after_token(State from, State to, std::size_t& counted) = 0;

  [[nodiscard]] virtual bool is_in_call(State state) const = 0;

 protected:
  // It lasts as long as the segmenter.
  const Translation* keep(Translation translation) {
    return &*translations_.insert(std::move(translation)).first;
  }

 private:
  using Row = std::array<std::optional<Transition>, 256>;

  virtual Transition find_step(State from, char byte) = 0;

  std::vector<std::unique_ptr<Row>> known_;  // By state and byte.
  std::set<Translation> translations_;
};

}  // namespace nextok::grammar
