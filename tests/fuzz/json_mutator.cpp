// For the fuzzers that read JSON. A changed byte nearly always breaks the syntax, so most mutations
// here change one value of the tree instead, often to another type.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/random.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace nextok::fuzz {
namespace {

using Tree = nlohmann::ordered_json;

void list_nodes(Tree& node, std::vector<Tree*>& nodes) {
  nodes.push_back(&node);
  if (node.is_structured()) {
    for (Tree& child : node) {
      list_nodes(child, nodes);
    }
  }
}

Tree edge_value(test::Random& random) {
  static const Tree values = Tree::parse(R"([null, true, false, 0, 1, 2, -1, 0.5, -0.0, 300, 1e-320,
      1e308, 2147483647, 2147483648, 4294967296, 9223372036854775807, -9223372036854775808,
      18446744073709551615, "", "a", "\u0000", "é\n😀", [], [[]], [0], [""], {}, {"a": {}}])");
  return values[random.below(values.size())];
}

std::string mutate_string(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
  return text;
}

void mutate_tree(Tree& tree, test::Random& random) {
  std::vector<Tree*> nodes;
  list_nodes(tree, nodes);
  Tree& node = *nodes[random.below(nodes.size())];
  const Tree other = random.one_in(2) ? edge_value(random) : *nodes[random.below(nodes.size())];
  if (node.is_string() && random.one_in(2)) {
    node = mutate_string(node.get<std::string>());
  } else if (node.is_structured() && !node.empty() && random.one_in(3)) {
    node.erase(std::next(node.begin(), static_cast<std::ptrdiff_t>(random.below(node.size()))));
  } else if (node.is_array() && random.one_in(2)) {
    node.push_back(other);
  } else if (node.is_object() && other.is_object()) {
    node.update(other);
  } else {
    node = other;
  }
}

}  // namespace
}  // namespace nextok::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  using nextok::fuzz::Tree;
  nextok::test::Random random(seed);
  Tree tree = Tree::parse(data, data + size, nullptr, false);
  if (!tree.is_discarded() && !random.one_in(4)) {
    nextok::fuzz::mutate_tree(tree, random);
    const std::string text = tree.dump(-1, ' ', false, Tree::error_handler_t::replace);
    if (text.size() <= max_size) {
      std::ranges::copy(text, data);
      return text.size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
