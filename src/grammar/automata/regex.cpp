// Turns a regular expression into a nondeterministic automaton, and that into a Dfa by the subset
// construction. A lookahead is a Dfa of its own, which runs beside the thread that passed it.

#include "grammar/automata/regex.h"

#include <algorithm>
#include <compare>
#include <map>
#include <ranges>
#include <set>

namespace nextok::grammar {
namespace {

using enum Regex::Kind;

constexpr std::size_t kMaxNfaNodes = 200'000;
// Of all the threads that the subset construction moves, for one expression.
constexpr std::size_t kMaxThreadSteps = 2'000'000;

// A lookahead that is not yet settled: its automaton must accept the rest of the text.
using Guard = std::pair<std::uint32_t, Dfa::State>;

struct Thread {
  std::uint32_t node = 0;
  std::vector<Guard> guards = {};

  auto operator<=>(const Thread&) const = default;
};

using Threads = std::vector<Thread>;

class Nfa {
 public:
  // With `is_at_start` false, the text begins in the middle of another, where ^ does not match.
  Nfa(const Alphabet& alphabet, bool is_at_start, Budget& budget, std::size_t& steps)
      : alphabet_(&alphabet), is_at_start_(is_at_start), budget_(&budget), steps_(&steps) {}

  DfaPtr compile(const Regex& regex, bool may_skip, bool may_go_on) {
    nodes_ = {{.kind = chars, .set = may_go_on ? &any_ : &none_, .next = {kFinal}}};
    std::uint32_t first = add(regex, kFinal);
    if (may_skip) {
      const std::uint32_t loop = add({.kind = choice});
      const std::uint32_t skip = add({.kind = chars, .set = &any_, .next = {loop}});
      nodes_[loop].next = {first, skip};
      first = loop;
    }
    seen_.resize(nodes_.size());
    return Dfa::explore(
        *alphabet_, closure({{first}}, is_at_start_),
        [this](const Threads& from, char32_t character) { return step(from, character); },
        [this](const Threads& threads) { return accepts(threads); }, *budget_);
  }

 private:
  static constexpr std::uint32_t kFinal = 0;

  struct Node {
    Regex::Kind kind = choice;
    const CharSet* set = nullptr;
    const Regex* lookahead = nullptr;
    std::vector<std::uint32_t> next = {};
  };

  std::uint32_t add(Node node) {
    if (nodes_.size() == kMaxNfaNodes) {
      throw Unenforceable("it is too complex: it repeats too much");
    }
    nodes_.push_back(std::move(node));
    return static_cast<std::uint32_t>(nodes_.size() - 1);
  }

  // Returns the node from which the expression leads to `next`.
  std::uint32_t add(const Regex& regex, std::uint32_t next) {
    spend(1);
    if (regex.kind == sequence) {
      for (const Regex& part : std::views::reverse(regex.parts)) {
        next = add(part, next);
      }
      return next;
    }
    if (regex.kind == repeat) {
      return add_repeat(regex.parts[0], regex.count, next);
    }
    if (regex.kind != choice) {
      return add({.kind = regex.kind, .set = &regex.set, .lookahead = &regex, .next = {next}});
    }
    Node fork;
    for (const Regex& part : regex.parts) {
      fork.next.push_back(add(part, next));
    }
    return fork.next.size() == 1 ? fork.next[0] : add(std::move(fork));
  }

  std::uint32_t add_repeat(const Regex& part, Count count, std::uint32_t exit) {
    std::uint32_t next = exit;
    if (!count.max) {
      next = add({.kind = choice});
      const std::uint32_t body = add(part, next);
      nodes_[next].next = {body, exit};
    }
    for (std::size_t times = count.min; times < count.max.value_or(0); ++times) {
      next = add({.kind = choice, .next = {add(part, next), exit}});
    }
    for (std::size_t times = 0; times < count.min; ++times) {
      next = add(part, next);
    }
    return next;
  }

  void spend(std::size_t steps) {
    budget_->spend(steps);
    *steps_ += steps;
    if (*steps_ > kMaxThreadSteps) {
      throw Unenforceable("it is too complex: its automaton takes too long to build");
    }
  }

  Guard guard_of(const Regex& lookahead, bool is_at_start) {
    const auto [found, is_new] = known_guards_.try_emplace({&lookahead, is_at_start});
    if (is_new) {
      DfaPtr dfa =
          Nfa(*alphabet_, is_at_start, *budget_, *steps_).compile(lookahead.parts[0], false, true);
      found->second = static_cast<std::uint32_t>(guards_.size());
      guards_.push_back(lookahead.kind == ahead ? dfa : difference(Dfa::any_text(), dfa, *budget_));
    }
    return {found->second, Dfa::kStart};
  }

  // Follows all edges that take no character.
  Threads closure(Threads open, bool is_at_start) {
    Threads threads;
    std::set<Thread> guarded;
    for (++round_; !open.empty();) {
      Thread thread = std::move(open.back());
      open.pop_back();
      spend(1 + thread.guards.size());
      if (thread.guards.empty() ? std::exchange(seen_[thread.node], round_) == round_
                                : !guarded.insert(thread).second) {
        continue;
      }
      const Node& node = nodes_[thread.node];
      if (node.kind == chars) {
        threads.push_back(std::move(thread));
        continue;
      }
      if (node.kind == ahead || node.kind == not_ahead) {
        thread.guards.push_back(guard_of(*node.lookahead, is_at_start));
        sort_unique(thread.guards);
      }
      for (const std::uint32_t next : node.next) {
        if (node.kind != start || is_at_start) {
          open.push_back({next, thread.guards});
        }
      }
    }
    std::ranges::sort(threads);
    // Once a match is certain, the other threads no longer matter.
    if (!threads.empty() && threads[0] == Thread{kFinal} && nodes_[kFinal].set == &any_) {
      threads.resize(1);
    }
    return threads;
  }

  std::optional<Threads> step(const Threads& from, char32_t character) {
    spend(from.size() / 8);
    Threads moved;
    for (const Thread& thread : from) {
      const Node& node = nodes_[thread.node];
      if (overlaps(*node.set, {character, character})) {
        if (auto guards = step(thread.guards, character)) {
          moved.push_back({node.next[0], std::move(*guards)});
        }
      }
    }
    return moved.empty() ? std::nullopt : std::optional(closure(std::move(moved), false));
  }

  std::optional<std::vector<Guard>> step(const std::vector<Guard>& from, char32_t character) {
    std::vector<Guard> guards;
    for (const auto& [index, state] : from) {
      const Dfa::State to = guards_[index]->step(state, character);
      if (to == Dfa::kDead) {
        return std::nullopt;
      }
      if (!guards_[index]->accepts_all_from(to)) {
        guards.emplace_back(index, to);
      }
    }
    sort_unique(guards);
    return guards;
  }

  [[nodiscard]] bool accepts(const Threads& threads) const {
    return std::ranges::any_of(threads, [&](const Thread& thread) {
      return thread.node == kFinal && std::ranges::all_of(thread.guards, [&](Guard guard) {
               return guards_[guard.first]->is_accepting(guard.second);
             });
    });
  }

  const Alphabet* alphabet_;
  bool is_at_start_;
  Budget* budget_;
  std::size_t* steps_;
  CharSet any_ = {{0, base::kMaxCodePoint}};
  CharSet none_;
  std::vector<Node> nodes_;
  std::vector<std::size_t> seen_;  // For each node, the last closure that met it with no guards.
  std::size_t round_ = 0;
  std::vector<DfaPtr> guards_;
  std::map<std::pair<const Regex*, bool>, std::uint32_t> known_guards_;
};

void collect_chars(const Regex& regex, CharSet& ranges) {
  ranges.insert(ranges.end(), regex.set.begin(), regex.set.end());
  for (const Regex& part : regex.parts) {
    collect_chars(part, ranges);
  }
}

}  // namespace

DfaPtr dfa_of_regex(std::string_view pattern, Anchoring anchoring, Budget& budget) {
  const Regex regex = parse_regex(pattern, budget);
  CharSet ranges;
  collect_chars(regex, ranges);
  const Alphabet alphabet({&ranges, 1});
  const bool is_search = anchoring == Anchoring::anywhere;
  std::size_t steps = 0;
  DfaPtr dfa = Nfa(alphabet, true, budget, steps).compile(regex, is_search, is_search);
  return dfa->accepts_all_from(Dfa::kStart) ? Dfa::any_text() : dfa;
}

DfaPtr dfa_of_regex(std::string_view pattern) {
  Budget budget;
  return dfa_of_regex(pattern, Anchoring::whole, budget);
}

}  // namespace nextok::grammar
