#include "grammar/matcher/readings.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

// Four replies of a request run at once, and must stay within its budget.
constexpr std::size_t kMostHeldBytes = std::size_t{32} << 20U;
constexpr std::size_t kMaxKnownMoves = std::size_t{1} << 17U;
constexpr std::size_t kEntryBytes = 64;  // Of a stack, with its place in a hash table.

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32U | low;
}

}  // namespace

Readings::Readings(const Program& program) : program_(&program) { settle({}, 0); }

Readings::Move Readings::start(std::size_t part) {
  if (const auto found = starts_.find(part); found != starts_.end()) {
    return found->second;
  }
  const std::size_t before = spent_;
  Stacks stacks;
  for (const std::uint32_t place : program_->starts(program_->root(part))) {
    expand(push(place, 0), stacks);
  }
  const Move move = settle(std::move(stacks), before);
  return starts_[part] = move;
}

Readings::Move Readings::step(State from, char32_t character) {
  constexpr char32_t kFirstShared = 0x80;  // The search costs more than it saves below this.
  const char32_t like = character < kFirstShared
                            ? character
                            : *(std::ranges::upper_bound(program_->borders(), character) - 1);
  const std::uint64_t key = pair_key(from, like);
  if (const auto found = moves_.find(key); found != moves_.end()) {
    return found->second;
  }
  const std::size_t before = std::exchange(spent_, spent_ + states_[from]->size());
  Stacks stacks;
  for (const Stack stack : *states_[from]) {
    const Top top = tops_[stack];
    if (stack != 0 && overlaps(program_->set(program_->symbols()[top.place]), {like, like})) {
      expand(push(top.place + 1, top.below), stacks);
    }
  }
  const Move move = settle(std::move(stacks), before);
  if (moves_.size() == kMaxKnownMoves) {
    moves_.clear();  // A string of bounded length never comes back to an old state.
  }
  return moves_[key] = move;
}

bool Readings::is_whole(State state) const { return state != kNone && states_[state]->at(0) == 0; }

bool Readings::goes_on(State state, Range characters) const {
  return std::ranges::any_of(*states_[state], [&](Stack stack) {
    return stack != 0 &&
           overlaps(program_->set(program_->symbols()[tops_[stack].place]), characters);
  });
}

// A place at the end of its choice is dropped, so that a repetition does not deepen the stack.
Readings::Stack Readings::push(std::uint32_t place, Stack below) {
  ++spent_;
  if (program_->symbols()[place].kind == Symbol::Kind::end) {
    return below;
  }
  const auto [found, is_new] =
      known_stacks_.try_emplace(pair_key(place, below), static_cast<Stack>(tops_.size()));
  if (is_new) {
    tops_.push_back({place, below, tops_[below].depth + 1});
    seen_.push_back(0);
    held_ += kEntryBytes;
  }
  return found->second;
}

// Enters rules until each stack is empty or waits for a character.
void Readings::expand(Stack stack, Stacks& out, std::size_t give_up_at) {
  ++expansions_;
  for (Stacks open = {stack}; !open.empty() && spent_ <= give_up_at;) {
    const Stack next = open.back();
    open.pop_back();
    if (spent_ > limit_ || held_ > kMostHeldBytes) {
      throw InputError("the grammar is too ambiguous: following it takes too much work");
    }
    if (std::exchange(seen_[next], expansions_) == expansions_) {
      continue;
    }
    const Top top = tops_[next];
    const Symbol symbol = program_->symbols()[top.place];
    if (next == 0 || symbol.kind == Symbol::Kind::chars) {
      out.push_back(next);
      continue;
    }
    const Stack after = push(top.place + 1, top.below);
    for (const std::uint32_t place : program_->starts(symbol.index)) {
      open.push_back(push(place, after));
    }
  }
}

// To test a character, llama.cpp moves every stack on, whether it matches or not. To clone one, it
// searches all symbols for each place.
bool Readings::measure(State state) {
  constexpr std::size_t kMostCloneWork = 4'000'000;
  const std::size_t give_up_at = spent_ + kMostSmallWork;
  std::size_t places = 0;
  Stacks unused;
  for (const Stack stack : *states_[state]) {
    if (const Top top = tops_[stack]; stack != 0 && spent_ <= give_up_at) {
      places += top.depth;
      expand(push(top.place + 1, top.below), unused, give_up_at);
    }
  }
  return spent_ <= give_up_at && places * program_->symbols().size() <= kMostCloneWork;
}

Readings::Move Readings::settle(Stacks stacks, std::size_t spent_before) {
  Move move = {.work = static_cast<std::uint32_t>(spent_ - spent_before)};
  std::ranges::sort(stacks);
  std::uint32_t run = 1;
  for (std::size_t index = 1; index < stacks.size(); ++index) {
    run = stacks[index] == stacks[index - 1] ? run + 1 : 1;
    move.merges = std::max(move.merges, run);
  }
  const Stacks distinct(stacks.begin(), std::unique(stacks.begin(), stacks.end()));
  if (distinct.size() > kMostReadings) {
    throw InputError(fmt::format(
        "the grammar is too ambiguous: it reads one text in more than {} ways", kMostReadings));
  }
  const auto [found, is_new] =
      known_states_.try_emplace(distinct, static_cast<State>(states_.size()));
  if (is_new) {
    states_.push_back(&found->first);
    small_.emplace_back();
    held_ += 2 * kEntryBytes + distinct.size() * sizeof(Stack);
  }
  move.to = found->second;
  return move;
}

}  // namespace nextok::grammar
