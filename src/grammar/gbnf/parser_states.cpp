#include "grammar/gbnf/parser_states.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr ParserStates::State kUnknown = UINT32_MAX;
constexpr std::size_t kMaxKnownTransitions = std::size_t{1} << 17U;
constexpr std::size_t kEntryBytes = 64;  // Of a stack, with its entry in a hash table.

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32U | low;
}

}  // namespace

ParserStates::ParserStates(const FlatRules& grammar)
    : grammar_(&grammar), ascii_classes_(grammar.alphabet().class_of(0x7F) + 1) {
  intern({});
}

ParserStates::State ParserStates::start() {
  Stacks stacks;
  for (const std::uint32_t position : grammar_->starts(grammar_->root())) {
    expand(push(position, 0), stacks);
  }
  return intern(std::move(stacks));
}

ParserStates::State ParserStates::step(State from, char32_t character) {
  const std::uint32_t index = grammar_->alphabet().class_of(character);
  if (index < ascii_classes_) {
    const std::size_t at = from * ascii_classes_ + index;
    if (ascii_transitions_[at] == kUnknown) {
      const State to = follow(from, character);
      ascii_transitions_[at] = to;
    }
    return ascii_transitions_[at];
  }
  if (const auto found = other_transitions_.find(pair_key(from, index));
      found != other_transitions_.end()) {
    return found->second;
  }
  if (other_transitions_.size() == kMaxKnownTransitions) {
    other_transitions_.clear();  // A string of bounded length never comes back to an old state.
  }
  const State to = follow(from, character);
  return other_transitions_[pair_key(from, index)] = to;
}

ParserStates::State ParserStates::follow(State from, char32_t character) {
  allowance_.spend(states_[from]->size());
  Stacks stacks;
  for (const Stack stack : *states_[from]) {
    const StackNode top = nodes_[stack];
    if (stack != 0 &&
        overlaps(grammar_->set(grammar_->symbols()[top.position]), {character, character})) {
      expand(push(top.position + 1, top.below), stacks);
    }
  }
  return intern(std::move(stacks));
}

void ParserStates::grow(std::size_t bytes) {
  bytes_ += bytes;
  allowance_.bytes += bytes;
}

bool ParserStates::is_accepting(State state) const {
  return state != kDead && states_[state]->at(0) == 0;
}

bool ParserStates::can_continue(State state, Range characters) {
  allowance_.spend(states_[state]->size() / 16);
  return std::ranges::any_of(*states_[state], [&](Stack stack) {
    return stack != 0 &&
           overlaps(grammar_->set(grammar_->symbols()[nodes_[stack].position]), characters);
  });
}

// A position at the end of its choice is dropped, so that a repetition does not deepen the stack.
ParserStates::Stack ParserStates::push(std::uint32_t position, Stack below) {
  allowance_.spend(1);
  if (grammar_->symbols()[position].kind == Symbol::Kind::end) {
    return below;
  }
  const auto [found, is_new] =
      known_stacks_.try_emplace(pair_key(position, below), static_cast<Stack>(nodes_.size()));
  if (is_new) {
    nodes_.push_back({position, below});
    seen_.push_back(0);
    grow(kEntryBytes);
  }
  return found->second;
}

// Enters rules until each stack is empty or waits for a character.
void ParserStates::expand(Stack stack, Stacks& out) {
  ++expansions_;
  for (Stacks open = {stack}; !open.empty();) {
    const Stack next = open.back();
    open.pop_back();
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
    ascii_transitions_.resize(states_.size() * ascii_classes_, kUnknown);
    grow(2 * kEntryBytes + (distinct.size() + ascii_classes_) * sizeof(Stack));
  }
  return found->second;
}

}  // namespace nextok::grammar
