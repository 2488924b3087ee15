#include "grammar/parser/parser.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace nextok::grammar {

Parser::State Parser::start(std::uint32_t root) {
  const std::uint32_t first = begin_expansion();
  enter(program_->roots[root].node, kNone, {});
  return end_expansion(first);
}

Parser::State Parser::step(State from, char byte) {
  if (!from.is_expanded && follow_bytes(from).contains(byte)) {
    from = expand(from);
  }
  values_.allowance().spend(from.items.size());
  const auto first = static_cast<std::uint32_t>(items_.size());
  for (std::uint32_t at = from.items.first; at < from.items.last; ++at) {
    if (Item item = items_[at]; values_.step(item.terminal, byte)) {
      items_.push_back(item);
    }
  }
  values_.push(byte);
  return {{first, static_cast<std::uint32_t>(items_.size())}};
}

Parser::State Parser::expand(State state) {
  if (state.is_expanded) {
    return state;
  }
  const std::uint32_t first = begin_expansion();
  for (std::uint32_t at = state.items.first; at < state.items.last; ++at) {
    items_.push_back(items_[at]);
  }
  return end_expansion(first);
}

Parser::State Parser::finish(std::span<const Item> items) {
  const std::uint32_t first = begin_expansion();
  for (const Item& item : items) {
    complete(item);
  }
  return end_expansion(first);
}

Parser::State Parser::select(std::span<const Item> items) {
  const auto first = static_cast<std::uint32_t>(items_.size());
  items_.insert(items_.end(), items.begin(), items.end());
  return {{first, static_cast<std::uint32_t>(items_.size())}, true};
}

bool Parser::takes_any_text(State state) const {
  return std::ranges::any_of(items(state), [&](const Item& item) {
    const auto* text = std::get_if<Text>(&program_->nodes[item.terminal.node]);
    return text != nullptr && text->lexer && !item.terminal.has_lists() &&
           text->lexer->takes_any_text(item.terminal.state);
  });
}

ByteSet Parser::next_bytes(State state) const {
  ByteSet bytes;
  for (const Item& item : items(state)) {
    bytes |= values_.next_bytes(item.terminal);
  }
  return bytes;
}

ByteSet Parser::follow_bytes(State state) const {
  ByteSet bytes;
  for (const Item& item : items(state)) {
    if (!state.is_expanded && values_.is_accepting(item.terminal)) {
      const auto* text = std::get_if<Text>(&program_->nodes[item.terminal.node]);
      bytes |= text == nullptr ? ByteSet::all() : text->follow;
    }
  }
  return bytes;
}

Parser::State Parser::compact(const Mark& mark, State state) {
  if (state.items.first > mark.items) {
    items_.erase(items_.begin() + mark.items, items_.begin() + state.items.first);
    state.items = {mark.items, mark.items + state.items.size()};
  }
  return state;
}

std::size_t Parser::bytes() const {
  return values_.bytes() + items_.size() * sizeof(Item) + frames_.size() * sizeof(Frame);
}

std::uint32_t Parser::begin_expansion() {
  ++expansion_;
  first_new_frame_ = static_cast<std::uint32_t>(frames_.size());
  is_accepting_ = false;
  return static_cast<std::uint32_t>(items_.size());
}

// Completes each item from `first` on that is finished. That adds more, which may be empty texts.
Parser::State Parser::end_expansion(std::uint32_t first) {
  for (std::uint32_t at = first; at < items_.size(); ++at) {
    if (values_.is_accepting(items_[at].terminal)) {
      complete(Item(items_[at]));
    }
  }
  const auto is_spent = [&](const Item& item) {
    return item.terminal.depth != 0 && values_.next_bytes(item.terminal) == ByteSet();
  };
  items_.erase(std::remove_if(items_.begin() + first, items_.end(), is_spent), items_.end());
  return {{first, static_cast<std::uint32_t>(items_.size())}, true, is_accepting_};
}

void Parser::complete(const Item& item) {
  const Awaited awaited = item.waiter == kNone ? Awaited::end : frames_[item.waiter].awaited;
  const bool is_kept = awaited == Awaited::key || awaited == Awaited::value;
  const bool is_named = awaited == Awaited::key && item.terminal.is_listed;
  complete(item.waiter,
           is_kept ? values_.add_value(values_.position() - item.terminal.depth) : kNone,
           is_named ? values_.slot_of(item.terminal) : kNone);
}

void Parser::complete(std::uint32_t waiter, Values::Id value, std::uint32_t slot) {
  if (waiter == kNone) {
    is_accepting_ = true;
  } else if (std::exchange(frames_[waiter].resumed, expansion_) != expansion_) {
    for (std::uint32_t at = waiter; at != kNone; at = frames_[at].next) {
      resume(frames_[at], value, slot);
    }
  }
}

void Parser::resume(Frame frame, Values::Id value, std::uint32_t slot) {
  switch (frame.awaited) {
    case Awaited::start:
      await_member(frame);
      break;
    case Awaited::key:
      if (slot != kNone) {
        frame.move = {program_->get<Object>(frame.progress.node).slots[slot].value, slot};
      }
      frame.key = value;
      await(frame, Awaited::colon, punctuation_of(frame).colon);
      break;
    case Awaited::colon:
      await(frame, Awaited::value, frame.move.value,
            values_.rivals_for(frame.progress, frame.move, frame.key));
      break;
    case Awaited::value:
      frame.progress = values_.after(frame.progress, frame.move, frame.key, value);
      if (!is_repeated(frame)) {
        await_end_or_more(frame);
      }
      break;
    case Awaited::end:
      complete(frame.waiter, values_.add_value(frame.start, frame.progress.last), kNone);
      break;
  }
}

void Parser::enter(NodeId node, std::uint32_t waiter, Span rivals) {
  const ProgramNode& own = program_->nodes[node];
  if (const auto* choice = std::get_if<Choice>(&own)) {
    for (const NodeId each : choice->nodes) {
      enter(each, waiter, rivals);
    }
  } else if (std::holds_alternative<Array>(own) || std::holds_alternative<Object>(own)) {
    await_end_or_more({values_.begin(node, rivals), waiter, values_.position()});
  } else if (Item item = {.waiter = waiter}; values_.open(node, rivals, item.terminal)) {
    items_.push_back(item);
  }
}

void Parser::await(Frame frame, Awaited awaited, NodeId node, Span rivals) {
  const std::uint32_t waiter = add_frame(frame, awaited);
  if (awaited == Awaited::value && rivals.empty()) {
    Call& call = calls_[node];
    if (call.expansion == expansion_ && frames_[call.frame].resumed != expansion_) {
      frames_[waiter].next = std::exchange(frames_[call.frame].next, waiter);
      return;
    }
    call = {expansion_, waiter};
  }
  enter(node, waiter, rivals);
}

void Parser::await_member(Frame frame) {
  const std::vector<Move> moves = values_.open_moves(frame.progress);
  const auto* object = std::get_if<Object>(&program_->nodes[frame.progress.node]);
  Values::Terminal keys;
  if (object != nullptr && values_.open_named_keys(frame.progress, moves, keys)) {
    items_.push_back({keys, add_frame(frame, Awaited::key)});
  }
  for (const Move move : moves) {
    frame.move = move;
    if (object == nullptr) {
      await(frame, Awaited::value, move.value, values_.rivals_for(frame.progress, move, kNone));
    } else if (move.target >= object->named &&
               values_.open_other_keys(frame.progress, move, keys)) {
      items_.push_back({keys, add_frame(frame, Awaited::key)});
    }
  }
}

void Parser::await_end_or_more(const Frame& frame) {
  const Punctuation& punctuation = punctuation_of(frame);
  const bool is_first = frame.progress.count == 0;
  if (values_.may_close(frame.progress)) {
    await(frame, Awaited::end, is_first ? punctuation.empty : punctuation.close);
  }
  if (values_.may_continue(frame.progress)) {
    await(frame, Awaited::start, is_first ? punctuation.open : punctuation.separator);
  }
}

std::uint32_t Parser::add_frame(Frame frame, Awaited awaited) {
  values_.allowance().spend(1);
  frame.awaited = awaited;
  frame.next = kNone;
  frame.resumed = 0;
  frames_.push_back(frame);
  return static_cast<std::uint32_t>(frames_.size() - 1);
}

// A member may be read in two ways, such as an item that does or does not count for `contains`.
// Ways that meet again are merged, or their number would double with each member.
bool Parser::is_repeated(const Frame& frame) {
  const auto* array = std::get_if<Array>(&program_->nodes[frame.progress.node]);
  if (array == nullptr && frame.progress.seen.empty()) {
    return false;
  }
  values_.allowance().spend((frames_.size() - first_new_frame_) / 64);
  const auto identity = [](const Frame& each) {
    const Progress& progress = each.progress;
    return std::tuple(progress.node, each.waiter, progress.count, progress.position,
                      progress.required, progress.witnesses);
  };
  return std::any_of(frames_.begin() + first_new_frame_, frames_.end(),
                     [&](const Frame& other) { return identity(other) == identity(frame); });
}

const Punctuation& Parser::punctuation_of(const Frame& frame) const {
  const auto* array = std::get_if<Array>(&program_->nodes[frame.progress.node]);
  return array != nullptr ? array->punctuation
                          : program_->get<Object>(frame.progress.node).punctuation;
}

}  // namespace nextok::grammar
