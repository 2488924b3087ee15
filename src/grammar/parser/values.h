#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/parser/program.h"

namespace nextok::grammar {

// A range of positions in one of the parser's lists.
struct Span {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  [[nodiscard]] bool empty() const { return first == last; }
  [[nodiscard]] std::uint32_t size() const { return last - first; }
};

// How far an array or an object has come.
//
// An item of a unique array must differ from those before it, which are its rivals. A container
// keeps the rivals that still equal it so far, and passes one down to a member only if it has no
// way left to differ after that member. So a reply is never led into a dead end. Lists of
// values are sorted by their texts.
struct Progress {
  NodeId node = 0;
  std::uint32_t count = 0;
  std::uint32_t position = 0;   // An array's position, or the first slot that may come in order.
  std::uint32_t required = 0;   // Of the members so far.
  std::uint32_t witnesses = 0;  // A bit for each required set that has had its key.
  std::uint32_t last = kNone;   // The last member.
  Span rivals = {};
  Span seen = {};  // The items of a unique array so far, or the keys from sets.
};

// The text of a reply, the values that have been read from it, and the rules of containers over
// those. All its lists only grow, so going back to an earlier point is a truncation.
class Values {
 public:
  using Id = std::uint32_t;

  struct Mark {
    std::uint32_t text = 0;
    std::uint32_t values = 0;
    std::uint32_t members = 0;
    std::uint32_t lists = 0;
  };

  // A terminal that is being read, with the words and the rivals that agree with it so far. A Words
  // must become one of its words. A Text must become none of them.
  struct Terminal {
    NodeId node = 0;
    LexState state = {};
    std::uint32_t depth = 0;  // Its bytes so far.
    Span words = {};
    Span rivals = {};
    bool is_listed = false;  // `words` is a range of a list of words, and not of all the words.

    [[nodiscard]] bool has_lists() const { return !words.empty() || !rivals.empty(); }
  };

  Values(const Program& program, const Lexer* gbnf) : program_(&program), gbnf_(gbnf) {}

  [[nodiscard]] Mark mark() const;
  void truncate(const Mark& mark);
  [[nodiscard]] std::size_t bytes() const;
  Allowance& allowance() { return allowance_; }

  void push(char byte) { text_.push_back(byte); }
  [[nodiscard]] std::uint32_t position() const { return static_cast<std::uint32_t>(text_.size()); }
  // The value that ends here. A container gives its last member.
  Id add_value(std::uint32_t start, std::uint32_t last_member = kNone);

  // terminals.cpp. open() returns false if only rivals are left.
  [[nodiscard]] const Lexer& lexer(const Text& text) const {
    return text.lexer ? *text.lexer : *gbnf_;
  }
  bool open(NodeId node, Span rivals, Terminal& terminal);
  [[nodiscard]] bool step(Terminal& terminal, char byte);
  [[nodiscard]] bool is_accepting(const Terminal& terminal) const;
  [[nodiscard]] std::uint32_t slot_of(const Terminal& key) const { return word(key, 0).slot; }
  [[nodiscard]] ByteSet next_bytes(const Terminal& terminal) const;
  // The next bytes of its words and rivals. After any other, a Text is as its lexer alone says.
  [[nodiscard]] ByteSet listed_bytes(const Terminal& terminal) const;

  // containers.cpp.
  Progress begin(NodeId container, Span rivals);
  [[nodiscard]] bool may_close(const Progress& progress) const;
  bool may_continue(const Progress& progress);
  std::vector<Move> open_moves(const Progress& progress);
  // The terminal for the named keys among these moves, or for the set of keys of one.
  bool open_named_keys(const Progress& progress, std::span<const Move> moves, Terminal& terminal);
  bool open_other_keys(const Progress& progress, Move move, Terminal& terminal);
  // The rivals of the next member's value. `key` is kNone in an array.
  Span rivals_for(const Progress& progress, Move move, Id key);
  Progress after(const Progress& progress, Move move, Id key, Id value);

 private:
  friend class Collector;

  struct Value {
    Span text;
    std::uint32_t last_member = kNone;
    std::uint32_t count = 0;
    std::uint64_t hash = 0;  // Equal values have the same, whatever their spaces and order of keys.
  };

  struct Member {
    std::uint32_t previous = kNone;
    std::uint32_t slot = 0;
    Id key = kNone;
    Id value = 0;
  };

  // Frees, when it ends, whatever was added to the lists since it began.
  class Scratch;

  [[nodiscard]] std::string_view text_of(Id value) const {
    return {text_.data() + values_[value].text.first, values_[value].text.size()};
  }
  Span add_list(std::span<const std::uint32_t> list);
  Span merged(Span sorted, std::vector<Id> more);
  [[nodiscard]] std::vector<std::uint32_t> list_of(Span span) const {
    return {lists_.begin() + span.first, lists_.begin() + span.last};
  }

  [[nodiscard]] const Words::Word& word(const Terminal& terminal, std::uint32_t index) const;
  void narrow(Terminal& terminal, char byte) const;
  [[nodiscard]] bool is_listed_whole(const Terminal& terminal) const;
  bool can_differ(const Terminal& terminal);

  template <class Wanted>
  bool any_move(const Progress& progress, const Wanted& wanted) const;
  template <class Wanted>
  bool any_key(const Object& object, const Progress& progress, const Wanted& wanted) const;
  [[nodiscard]] Progress advanced(Progress progress, Move move, Id key, Id value);
  [[nodiscard]] const Member* member_of(Id rival, const Progress& progress,
                                        std::string_view key) const;
  Span rivals_under(const Progress& progress, Move move, std::string_view key);
  bool open_keys_but(const Progress& progress, Move move, bool avoids_rivals, Terminal& terminal);
  bool is_open(const Progress& progress, Move move);
  bool can_differ(NodeId node, Span rivals);
  bool can_differ(const Progress& progress);

  const Program* program_;
  const Lexer* gbnf_;
  std::vector<char> text_;
  std::vector<Value> values_;
  std::vector<Member> members_;
  std::vector<std::uint32_t> lists_;  // Of rivals, and of words.
  std::size_t depth_ = 0;             // Of the search for a way to differ.
  Allowance allowance_;
};

class Values::Scratch {
 public:
  explicit Scratch(Values& values) : values_(&values), mark_(values.mark()) {
    constexpr std::size_t kMaxDepth = 1024;
    values.allowance_.spend(values.depth_ < kMaxDepth ? 1 : SIZE_MAX);
    ++values.depth_;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    values_->truncate(mark_);
    --values_->depth_;
  }

 private:
  Values* values_;
  Mark mark_;
};

inline Values::Mark Values::mark() const {
  return {position(), static_cast<std::uint32_t>(values_.size()),
          static_cast<std::uint32_t>(members_.size()), static_cast<std::uint32_t>(lists_.size())};
}

inline void Values::truncate(const Mark& mark) {
  text_.erase(text_.begin() + mark.text, text_.end());
  values_.erase(values_.begin() + mark.values, values_.end());
  members_.erase(members_.begin() + mark.members, members_.end());
  lists_.erase(lists_.begin() + mark.lists, lists_.end());
}

inline std::size_t Values::bytes() const {
  return text_.size() + values_.size() * sizeof(Value) + members_.size() * sizeof(Member) +
         lists_.size() * sizeof(std::uint32_t);
}

inline Span Values::add_list(std::span<const std::uint32_t> list) {
  allowance_.spend(list.size() / 256);
  const auto first = static_cast<std::uint32_t>(lists_.size());
  lists_.insert(lists_.end(), list.begin(), list.end());
  return {first, static_cast<std::uint32_t>(lists_.size())};
}

}  // namespace nextok::grammar
