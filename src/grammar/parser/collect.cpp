// Frees what only dead alternatives and old states refer to. It keeps the order of each list, so
// the marks that are kept still truncate it.

#include <algorithm>
#include <numeric>
#include <utility>

#include "grammar/parser/parser.h"

namespace nextok::grammar {
namespace {

// Which entries of a list stay, and where they go.
class Survivors {
 public:
  explicit Survivors(std::size_t size) : places_(size + 1) {}

  // True the first time for an entry.
  bool keep(std::uint32_t index) { return index != kNone && std::exchange(places_[index], 1) == 0; }

  // After this, an index can be moved.
  template <class Entry>
  void sweep(std::vector<Entry>& list) {
    std::vector<Entry> kept;
    for (std::size_t index = 0; index < list.size(); ++index) {
      kept.insert(kept.end(), places_[index], list[index]);
    }
    list = std::move(kept);
    std::exclusive_scan(places_.begin(), places_.end(), places_.begin(), 0U);
  }

  void move(std::uint32_t& index) const { index = index == kNone ? kNone : places_[index]; }
  void move(Span& span) const {
    span = span.empty() ? Span() : Span{places_[span.first], places_[span.last]};
  }

 private:
  std::vector<std::uint32_t> places_;
};

}  // namespace

class Collector {
 public:
  explicit Collector(Parser& parser)
      : parser_(&parser),
        store_(&parser.values_),
        items_(parser.items_.size()),
        frames_(parser.frames_.size()),
        values_(store_->values_.size()),
        members_(store_->members_.size()),
        lists_(store_->lists_.size()),
        names_a_value_(store_->lists_.size()) {}

  void run(std::span<const Parser::Root> roots) {
    for (const Parser::Root& root : roots) {
      for (std::uint32_t at = root.state->items.first; at < root.state->items.last; ++at) {
        keep_item(at);
      }
    }
    keep_frames();
    keep_members();
    sweep();
    for (const auto& [state, mark] : roots) {
      items_.move(state->items);
      items_.move(mark->items);
      frames_.move(mark->frames);
      values_.move(mark->values.values);
      members_.move(mark->values.members);
      lists_.move(mark->values.lists);
    }
  }

 private:
  void keep_item(std::uint32_t index) {
    const auto& [terminal, waiter] = parser_->items_[index];
    items_.keep(index);
    open_frames_.push_back(waiter);
    keep_rivals(terminal.rivals);
    for (std::uint32_t at = terminal.words.first; terminal.is_listed && at < terminal.words.last;
         ++at) {
      lists_.keep(at);
    }
  }

  void keep_rivals(Span span) {
    for (std::uint32_t at = span.first; at < span.last; ++at) {
      if (lists_.keep(at)) {
        names_a_value_[at] = true;
        keep_value(store_->lists_[at]);
      }
    }
  }

  void keep_value(Values::Id value) {
    if (values_.keep(value)) {
      open_members_.push_back(store_->values_[value].last_member);
    }
  }

  void keep_frames() {
    while (!open_frames_.empty()) {
      const std::uint32_t index = open_frames_.back();
      open_frames_.pop_back();
      if (frames_.keep(index)) {
        const Parser::Frame& frame = parser_->frames_[index];
        open_frames_.insert(open_frames_.end(), {frame.waiter, frame.next});
        open_members_.push_back(frame.progress.last);
        keep_value(frame.key);
        keep_rivals(frame.progress.rivals);
        keep_rivals(frame.progress.seen);
      }
    }
  }

  void keep_members() {
    while (!open_members_.empty()) {
      const std::uint32_t index = open_members_.back();
      open_members_.pop_back();
      if (members_.keep(index)) {
        const Values::Member& member = store_->members_[index];
        open_members_.push_back(member.previous);
        keep_value(member.key);
        keep_value(member.value);
      }
    }
  }

  void sweep() {
    values_.sweep(store_->values_);
    for (std::size_t at = 0; at < names_a_value_.size(); ++at) {
      if (names_a_value_[at]) {
        values_.move(store_->lists_[at]);
      }
    }
    lists_.sweep(store_->lists_);
    members_.sweep(store_->members_);
    frames_.sweep(parser_->frames_);
    items_.sweep(parser_->items_);
    for (Values::Value& value : store_->values_) {
      members_.move(value.last_member);
    }
    for (Values::Member& member : store_->members_) {
      members_.move(member.previous);
      values_.move(member.key);
      values_.move(member.value);
    }
    for (Parser::Frame& frame : parser_->frames_) {
      frames_.move(frame.waiter);
      frames_.move(frame.next);
      values_.move(frame.key);
      members_.move(frame.progress.last);
      lists_.move(frame.progress.rivals);
      lists_.move(frame.progress.seen);
    }
    for (auto& [terminal, waiter] : parser_->items_) {
      frames_.move(waiter);
      lists_.move(terminal.rivals);
      if (terminal.is_listed) {
        lists_.move(terminal.words);
      }
    }
  }

  Parser* parser_;
  Values* store_;
  Survivors items_;
  Survivors frames_;
  Survivors values_;
  Survivors members_;
  Survivors lists_;
  std::vector<bool> names_a_value_;  // For each entry of the lists. The others name words.
  std::vector<std::uint32_t> open_frames_;
  std::vector<std::uint32_t> open_members_;
};

void Parser::collect(std::span<const Root> roots) {
  Collector(*this).run(roots);
  collects_at_ = std::max(kFirstCollection, bytes() + bytes() / 2);
}

}  // namespace nextok::grammar
