#include "grammar/automata/dfa.h"

#include <algorithm>
#include <atomic>
#include <tuple>

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxTransitions = 1'000'000;

// The texts of `one` that are in `other`, or with `negates` that are not.
DfaPtr product(const Dfa& one, const Dfa& other, bool negates, Budget& budget) {
  using Pair = std::pair<Dfa::State, Dfa::State>;
  const auto step = [&](Pair from, char32_t character) {
    const Pair to = {one.step(from.first, character), other.step(from.second, character)};
    const bool is_dead = to.first == Dfa::kDead || (to.second == Dfa::kDead && !negates);
    return is_dead ? std::nullopt : std::optional(to);
  };
  const auto accepts = [&](Pair state) {
    return one.is_accepting(state.first) && other.is_accepting(state.second) != negates;
  };
  return Dfa::explore(Alphabet(one.alphabet(), other.alphabet()), Pair(Dfa::kStart, Dfa::kStart),
                      step, accepts, budget);
}

}  // namespace

std::uint64_t new_automaton_id() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

Dfa::Dfa(Alphabet alphabet, std::vector<State> next, const std::vector<bool>& accepting)
    : alphabet_(std::move(alphabet)),
      next_(std::move(next)),
      distances_(accepting.size(), UINT32_MAX),
      id_(new_automaton_id()) {
  std::vector<std::vector<State>> sources(size());
  std::vector<State> reached;
  for (State state = kStart; state < size(); ++state) {
    for (std::uint32_t index = 0; index < alphabet_.size(); ++index) {
      const State to = this->next(state, index);
      if (to != kDead && (sources[to].empty() || sources[to].back() != state)) {
        sources[to].push_back(state);
      }
    }
    if (accepting[state]) {
      distances_[state] = 0;
      reached.push_back(state);
    }
  }
  for (std::size_t done = 0; done < reached.size(); ++done) {
    for (const State source : sources[reached[done]]) {
      if (distances_[source] == UINT32_MAX) {
        distances_[source] = distances_[reached[done]] + 1;
        reached.push_back(source);
      }
    }
  }
  std::ranges::replace_if(next_, [&](State to) { return distances_[to] == UINT32_MAX; }, kDead);
}

const DfaPtr& Dfa::any_text() {
  static const DfaPtr any = [] {
    Budget budget;
    return explore(
        Alphabet({}), 0, [](int key, char32_t /*character*/) { return std::optional(key); },
        [](int /*key*/) { return true; }, budget);
  }();
  return any;
}

bool Dfa::accepts_all_from(State state) const {
  for (std::uint32_t index = 0; index < alphabet_.size(); ++index) {
    if (next(state, index) != state && base::is_scalar_value(alphabet_.range(index).first)) {
      return false;
    }
  }
  return is_accepting(state);
}

bool Dfa::accepts(std::string_view utf8) const {
  State state = kStart;
  while (!utf8.empty() && state != kDead) {
    state = step(state, base::take_char(utf8));
  }
  return is_accepting(state);
}

void Dfa::check_size(std::size_t states, std::size_t classes) {
  if (states > kMaxAutomatonStates || states * classes > kMaxTransitions) {
    throw Unenforceable("it is too complex: its automaton has too many states");
  }
}

DfaPtr intersection(const DfaPtr& one, const DfaPtr& other, Budget& budget) {
  if (one == other || other == Dfa::any_text()) {
    return one;
  }
  return one == Dfa::any_text() ? other : product(*one, *other, false, budget);
}

DfaPtr difference(const DfaPtr& one, const DfaPtr& other, Budget& budget) {
  return product(*one, *other, true, budget);
}

DfaPtr minimized(const Dfa& dfa, Budget& budget) {
  std::vector<Dfa::State> first_alike(dfa.size());
  for (std::size_t before = 0;;) {
    budget.spend(dfa.size() * dfa.alphabet().size() / 4);
    std::map<std::vector<Dfa::State>, Dfa::State> by_row;
    std::vector<Dfa::State> refined;
    for (Dfa::State state = 0; state < dfa.size(); ++state) {
      std::vector<Dfa::State> row = {dfa.distance(state)};
      for (std::uint32_t index = 0; index < dfa.alphabet().size(); ++index) {
        row.push_back(first_alike[dfa.next(state, index)]);
      }
      refined.push_back(by_row.try_emplace(std::move(row), state).first->second);
    }
    first_alike = std::move(refined);
    if (std::exchange(before, by_row.size()) == by_row.size()) {
      break;
    }
  }
  return Dfa::explore(
      dfa.alphabet(), Dfa::kStart,
      [&](Dfa::State from, char32_t character) {
        return std::optional(first_alike[dfa.step(from, character)]);
      },
      [&](Dfa::State state) { return dfa.is_accepting(state); }, budget);
}

// A state is the run of sorted texts that share their first bytes, and the number of those bytes.
DfaPtr dfa_of_texts(std::vector<std::string> texts, Budget& budget) {
  std::ranges::sort(texts);
  CharSet used;
  for (std::string_view text : texts) {
    budget.spend(text.size());
    while (!text.empty()) {
      const char32_t character = base::take_char(text);
      used.push_back({character, character});
    }
  }
  using Iterator = std::vector<std::string>::iterator;
  using Run = std::tuple<Iterator, Iterator, std::size_t>;
  const auto step = [](const Run& run, char32_t character) {
    const std::size_t depth = std::get<2>(run);
    std::string bytes;
    base::append_utf8(bytes, character);
    const auto found = std::ranges::equal_range(
        std::get<0>(run), std::get<1>(run), std::string_view(bytes), {},
        [&](std::string_view text) { return text.substr(depth, bytes.size()); });
    return found.empty() ? std::nullopt
                         : std::optional(Run(found.begin(), found.end(), depth + bytes.size()));
  };
  const auto accepts = [](const Run& run) {
    const auto& [first, last, depth] = run;
    return first != last && first->size() == depth;
  };
  return Dfa::explore(Alphabet({&used, 1}), Run(texts.begin(), texts.end(), 0), step, accepts,
                      budget);
}

}  // namespace nextok::grammar
