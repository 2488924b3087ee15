#pragma once

// A compiled grammar: a graph of terminals, choices and containers. It has what a context-free
// grammar lacks: keys in any order, counts, and values that must differ. Threads may share it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "grammar/gbnf/gbnf_lexer.h"
#include "grammar/parser/text_lexer.h"

namespace nextok::grammar {

using NodeId = std::uint32_t;
inline constexpr std::uint32_t kNone = UINT32_MAX;

struct Choice {
  std::vector<NodeId> nodes = {};
  bool is_disjoint = false;  // It is known that no value is in two of them.
};

// One of a list of texts.
struct Words {
  struct Word {
    std::string text;
    std::uint32_t slot = 0;  // For an object's key.

    auto operator<=>(const Word&) const = default;
  };

  std::vector<Word> words = {};  // Sorted.
};

struct Text {
  std::shared_ptr<const TextLexer> lexer = {};  // Null for the program's GBNF.
  ByteSet follow = {};                          // Has every byte that may come after it.
  bool is_wide = true;                          // Many tokens fit, so its masks are cached.
  // It is later compared with other texts: it is a key, or is inside an item that must be unique.
  bool is_compared = false;
  NodeId except = kNone;  // Words that it must not be.
};

// The terminals around and between a container's members. JSON's have its white space in them.
struct Punctuation {
  NodeId empty = 0;
  NodeId open = 0;
  NodeId separator = 0;
  NodeId close = 0;
  NodeId colon = 0;
};

// A value that may come next in a container. `target` is an array's next position, or an object's
// slot.
struct Move {
  NodeId value = 0;
  std::uint32_t target = 0;
};

// An automaton over items. It has a position for each item of a tuple, and one for all the others.
// Under `contains`, a position also stands for the matches so far.
struct Array {
  struct Position {
    std::vector<Move> moves = {};
    bool may_end = false;
  };

  // A node must have this many distinct values, or a reply could run out of them.
  struct Supply {
    NodeId value = 0;
    std::size_t count = 0;
  };

  std::vector<Position> positions = {};
  Count count = {};
  bool is_unique = false;
  std::vector<Supply> supplies = {};
  Punctuation punctuation = {};
};

struct Object {
  // A named key, or a set of other keys. A required set is met by one key.
  struct Slot {
    NodeId value = 0;
    bool is_required = false;
    std::uint32_t word = 0;    // Of a named key, in `named_keys`.
    NodeId keys = kNone;       // The Text of a set.
    std::size_t capacity = 1;  // How many keys it has, as far as `count` needs them.
  };

  std::vector<Slot> slots = {};  // Named keys in the schema's order, required sets, other sets.
  std::uint32_t named = 0;
  NodeId named_keys = 0;
  Count count = {};
  bool is_ordered = true;
  Punctuation punctuation = {};
  // prune() sets these: the required slots, and the capacity of the sets.
  std::size_t required = 0;
  std::size_t spare = 0;
};

using ProgramNode = std::variant<Choice, Words, Text, Array, Object>;

struct Program {
  // The grammar for one text, such as an answer or the arguments of a function.
  struct Root {
    NodeId node = 0;
    std::string field;  // Of the request that it came from.
  };

  template <class Kind>
  [[nodiscard]] const Kind& get(NodeId node) const {
    return std::get<Kind>(nodes[node]);
  }

  NodeId add(ProgramNode node) {
    nodes.push_back(std::move(node));
    return static_cast<NodeId>(nodes.size() - 1);
  }

  std::vector<ProgramNode> nodes;
  std::vector<Root> roots;
  std::shared_ptr<const SharedGbnf> gbnf;  // A request has one at most.
  bool has_unique_items = false;
  std::size_t size = 0;  // The steps that it took to compile, which bound its memory.
};

// Removes, from the nodes from `first` on, each alternative that no text can finish, so that a
// reply never meets a dead end. Returns whether `root` has any text.
bool prune(Program& program, NodeId first, NodeId root, Budget& budget);

// How many distinct values a pruned node has at least, or `enough` if that is less.
std::size_t count_values(const Program& program, NodeId node, std::size_t enough, Budget& budget);

}  // namespace nextok::grammar
