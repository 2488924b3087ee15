#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "grammar/parser/values.h"

namespace nextok::grammar {

// An Earley parser over the bytes of one reply. A state is the terminals that may be under way.
// Each points to the containers that wait for it, and alternatives that wait for the same value
// share its parse, so nested unions cost their sum and not their product.
//
// Its lists only grow. A state stays valid until the parser is truncated to before it, and only
// the newest text can be stepped. Its calls throw InputError once the allowance is spent.
class Parser {
 public:
  struct State {
    Span items = {};
    bool is_expanded = false;   // What may follow a finished terminal is among the items.
    bool is_accepting = false;  // Known once it is expanded.
  };

  struct Item {
    Values::Terminal terminal;
    std::uint32_t waiter = kNone;  // A frame, or kNone under the root.
  };

  struct Mark {
    Values::Mark values;
    std::uint32_t items = 0;
    std::uint32_t frames = 0;
  };

  // A state to keep, and the mark that was taken with it.
  struct Root {
    State* state;
    Mark* mark;
  };

  Parser(const Program& program, const Lexer* gbnf)
      : program_(&program), values_(program, gbnf), calls_(program.nodes.size()) {}

  State start(std::uint32_t root);
  // The result has no items if the byte may not come next.
  State step(State from, char byte);
  State expand(State state);
  // What may follow these items, as if each had just been finished.
  State finish(std::span<const Item> items);
  // A state of only these items. It counts as expanded.
  State select(std::span<const Item> items);

  // A byte may come next only if it is in one of these. One of the second needs expand().
  [[nodiscard]] ByteSet next_bytes(State state) const;
  [[nodiscard]] ByteSet follow_bytes(State state) const;

  // Whether the state is between two characters of a JSON string that may go on with any text.
  [[nodiscard]] bool takes_any_text(State state) const;

  [[nodiscard]] Mark mark() const {
    return {values_.mark(), static_cast<std::uint32_t>(items_.size()),
            static_cast<std::uint32_t>(frames_.size())};
  }
  void truncate(const Mark& mark) {
    values_.truncate(mark.values);
    items_.erase(items_.begin() + mark.items, items_.end());
    frames_.erase(frames_.begin() + mark.frames, frames_.end());
  }
  // Frees the items since a mark, but for those of the newest state.
  State compact(const Mark& mark, State state);
  // Frees all that these do not need, and updates them. Other states are no longer valid.
  void collect(std::span<const Root> roots);
  [[nodiscard]] bool should_collect() const { return bytes() > collects_at_; }

  [[nodiscard]] std::span<const Item> items(State state) const {
    return std::span(items_).subspan(state.items.first, state.items.size());
  }
  [[nodiscard]] const Program& program() const { return *program_; }
  [[nodiscard]] std::size_t bytes() const;
  Values& values() { return values_; }

 private:
  friend class Collector;

  static constexpr std::size_t kFirstCollection = std::size_t{1} << 20U;

  // What a container waits for.
  enum class Awaited : std::uint8_t { start, key, colon, value, end };

  struct Frame {
    Progress progress;
    std::uint32_t waiter = kNone;  // The frame that waits for this container.
    std::uint32_t start = 0;       // Of its text.
    Awaited awaited = Awaited::start;
    Move move = {};
    Values::Id key = kNone;
    std::uint32_t next = kNone;  // Another frame that waits for the same value.
    std::uint64_t resumed = 0;   // The last expansion that gave it its value.
  };

  // The frame that first waited for a node in an expansion.
  struct Call {
    std::uint64_t expansion = 0;
    std::uint32_t frame = 0;
  };

  std::uint32_t begin_expansion();
  State end_expansion(std::uint32_t first);
  void complete(const Item& item);
  void complete(std::uint32_t waiter, Values::Id value, std::uint32_t slot);
  void resume(Frame frame, Values::Id value, std::uint32_t slot);
  void enter(NodeId node, std::uint32_t waiter, Span rivals);
  void await(Frame frame, Awaited awaited, NodeId node, Span rivals = {});
  void await_member(Frame frame);
  void await_end_or_more(const Frame& frame);
  std::uint32_t add_frame(Frame frame, Awaited awaited);
  bool is_repeated(const Frame& frame);
  [[nodiscard]] const Punctuation& punctuation_of(const Frame& frame) const;

  const Program* program_;
  Values values_;
  std::vector<Item> items_;
  std::vector<Frame> frames_;
  std::vector<Call> calls_;  // By node.
  std::uint64_t expansion_ = 0;
  std::uint32_t first_new_frame_ = 0;
  bool is_accepting_ = false;
  std::size_t collects_at_ = kFirstCollection;
};

}  // namespace nextok::grammar
