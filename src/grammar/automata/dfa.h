#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/automata/alphabet.h"
#include "grammar/limits.h"

namespace nextok::grammar {

// No two automata of a process have the same id. Masks are cached under it.
std::uint64_t new_automaton_id();

class Dfa;
using DfaPtr = std::shared_ptr<const Dfa>;

// A deterministic automaton over characters. Every state but kDead can reach an accepting one.
// Threads may share it.
class Dfa {
 public:
  using State = std::uint32_t;
  static constexpr State kDead = 0;
  static constexpr State kStart = 1;

  // `next` has a row for each state, starting with kDead, and a column for each class.
  Dfa(Alphabet alphabet, std::vector<State> next, const std::vector<bool>& accepting);

  // Builds the automaton whose states are the keys that `step` reaches from `start`. It gets a key
  // and a character, and gives the next key or nothing. Throws Unenforceable if there are too many.
  template <class Key, class Step, class Accepts>
  static DfaPtr explore(Alphabet alphabet, const Key& start, const Step& step,
                        const Accepts& accepts, Budget& budget);

  static const DfaPtr& any_text();

  [[nodiscard]] State step(State from, char32_t character) const {
    return next(from, alphabet_.class_of(character));
  }
  [[nodiscard]] State next(State from, std::uint32_t index) const {
    return next_[std::size_t{from} * alphabet_.size() + index];
  }
  // The fewest characters that lead from a state to an accepting one.
  [[nodiscard]] std::uint32_t distance(State from) const { return distances_[from]; }
  [[nodiscard]] bool is_accepting(State state) const { return distances_[state] == 0; }
  [[nodiscard]] bool accepts_all_from(State state) const;
  [[nodiscard]] bool is_empty() const { return distances_[kStart] == UINT32_MAX; }
  [[nodiscard]] bool accepts(std::string_view utf8) const;

  [[nodiscard]] const Alphabet& alphabet() const { return alphabet_; }
  [[nodiscard]] std::size_t size() const { return distances_.size(); }
  [[nodiscard]] std::uint64_t id() const { return id_; }

 private:
  static void check_size(std::size_t states, std::size_t classes);

  Alphabet alphabet_;
  std::vector<State> next_;
  std::vector<std::uint32_t> distances_;
  std::uint64_t id_;
};

// These throw Unenforceable for too many states.
DfaPtr intersection(const DfaPtr& one, const DfaPtr& other, Budget& budget);
DfaPtr difference(const DfaPtr& one, const DfaPtr& other, Budget& budget);
// Merges the states that accept the same texts. It takes a round for each character that it needs
// to tell two apart, so it is for shallow automata.
DfaPtr minimized(const Dfa& dfa, Budget& budget);
DfaPtr dfa_of_texts(std::vector<std::string> texts, Budget& budget);

template <class Key, class Step, class Accepts>
DfaPtr Dfa::explore(Alphabet alphabet, const Key& start, const Step& step, const Accepts& accepts,
                    Budget& budget) {
  std::map<Key, State> states = {{start, kStart}};
  std::vector<const Key*> keys = {nullptr, &states.begin()->first};
  std::vector<State> next(alphabet.size(), kDead);
  std::vector<bool> accepting = {false};
  for (std::size_t state = kStart; state < keys.size(); ++state) {
    budget.spend(alphabet.size());
    accepting.push_back(accepts(*keys[state]));
    for (std::uint32_t index = 0; index < alphabet.size(); ++index) {
      const char32_t character = alphabet.range(index).first;
      std::optional<Key> key =
          base::is_scalar_value(character) ? step(*keys[state], character) : std::nullopt;
      if (!key) {
        next.push_back(kDead);
        continue;
      }
      const auto [found, is_new] =
          states.try_emplace(std::move(*key), static_cast<State>(keys.size()));
      if (is_new) {
        check_size(keys.size(), alphabet.size());
        keys.push_back(&found->first);
      }
      next.push_back(found->second);
    }
  }
  return std::make_shared<const Dfa>(std::move(alphabet), std::move(next), accepting);
}

}  // namespace nextok::grammar
