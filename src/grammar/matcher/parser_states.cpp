#include "grammar/matcher/parser_states.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

// Four replies of a request run at once, and together must stay within its memory budget.
constexpr std::size_t kMaxStateBytes = std::size_t{32} << 20U;
constexpr std::size_t kMaxKnownTransitions = std::size_t{1} << 17U;
constexpr std::size_t kEntryBytes = 64;  // Of a stack, with its entry in a hash table.

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32U | low;
}

}  // namespace

ParserStates::ParserStates(const CompiledGrammar& grammar) : grammar_(&grammar) { intern({}); }

ParserStates::State ParserStates::start(std::size_t root) {
  if (const auto found = starts_.find(root); found != starts_.end()) {
    return found->second;
  }
  Stacks stacks;
  for (const std::uint32_t position : grammar_->starts(grammar_->rule_of(root))) {
    expand(push(position, 0), stacks);
  }
  const State state = intern(std::move(stacks));
  return starts_[root] = state;
}

ParserStates::State ParserStates::step(State from, char32_t character) {
  // All characters of a class share a transition. For ASCII, the search costs more than it saves.
  constexpr char32_t kFirstShared = 0x80;
  const char32_t representative =
      character < kFirstShared
          ? character
          : *(std::ranges::upper_bound(grammar_->class_starts(), character) - 1);
  const std::uint64_t key = pair_key(from, representative);
  if (const auto found = transitions_.find(key); found != transitions_.end()) {
    return found->second;
  }
  spent_ += states_[from]->size();
  Stacks stacks;
  for (const Stack stack : *states_[from]) {
    const StackNode top = nodes_[stack];
    if (stack != 0 && overlaps(grammar_->set(grammar_->symbols()[top.position]),
                               {representative, representative})) {
      expand(push(top.position + 1, top.below), stacks);
    }
  }
  const State to = intern(std::move(stacks));
  if (transitions_.size() == kMaxKnownTransitions) {
    transitions_.clear();  // A string of bounded length never comes back to an old state.
  }
  return transitions_[key] = to;
}

bool ParserStates::is_accepting(State state) const {
  return state != kDead && states_[state]->at(0) == 0;
}

bool ParserStates::can_continue(State state, Range characters) const {
  return std::ranges::any_of(*states_[state], [&](Stack stack) {
    return stack != 0 &&
           overlaps(grammar_->set(grammar_->symbols()[nodes_[stack].position]), characters);
  });
}

// A position at the end of its choice is dropped, so that a repetition does not deepen the stack.
ParserStates::Stack ParserStates::push(std::uint32_t position, Stack below) {
  ++spent_;
  if (grammar_->symbols()[position].kind == Symbol::Kind::end) {
    return below;
  }
  const auto [found, is_new] =
      known_stacks_.try_emplace(pair_key(position, below), static_cast<Stack>(nodes_.size()));
  if (is_new) {
    nodes_.push_back({position, below});
    seen_.push_back(0);
    bytes_ += kEntryBytes;
  }
  return found->second;
}

// Enters rules until each stack is empty or waits for a character.
void ParserStates::expand(Stack stack, Stacks& out) {
  ++expansions_;
  for (Stacks open = {stack}; !open.empty();) {
    const Stack next = open.back();
    open.pop_back();
    if (spent_ > limit_ || bytes_ > kMaxStateBytes) {
      throw InputError("the grammar is too ambiguous: following it takes too much work");
    }
    if (std::exchange(seen_[next], expansions_) == expansions_) {
      continue;
    }
    const StackNode top = nodes_[next];
    const Symbol symbol = grammar_->symbols()[top.position];
    if (next == 0 || symbol.kind == Symbol::Kind::chars) {
      out.push_back(next);
      continue;
    }
    const Stack after = push(top.position + 1, top.below);
    for (const std::uint32_t position : grammar_->starts(symbol.index)) {
      open.push_back(push(position, after));
    }
  }
}

ParserStates::State ParserStates::intern(Stacks stacks) {
  std::ranges::sort(stacks);
  const Stacks distinct(stacks.begin(), std::unique(stacks.begin(), stacks.end()));
  if (distinct.size() > kMaxStacks) {
    throw InputError(fmt::format(
        "the grammar is too ambiguous: it reads one text in more than {} ways", kMaxStacks));
  }
  const auto [found, is_new] =
      known_states_.try_emplace(distinct, static_cast<State>(states_.size()));
  if (is_new) {
    states_.push_back(&found->first);
    bytes_ += 2 * kEntryBytes + distinct.size() * sizeof(Stack);
  }
  return found->second;
}

}  // namespace nextok::grammar
