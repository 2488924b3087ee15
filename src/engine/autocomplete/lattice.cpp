#include "engine/autocomplete/lattice.h"

#include <algorithm>
#include <span>
#include <utility>

#include "decode/text/words.h"
#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok::engine {
namespace {

// A token this many nats below the picked one adds nothing that would show.
constexpr float kNegligible = 16;
// No one token stands for more than this many of the reply's.
constexpr std::ptrdiff_t kMaxMerged = 16;

}  // namespace

NextTokens::NextTokens(const Vocabulary& vocabulary, Logits logits, Token picked,
                       std::string_view typed) {
  const auto& tables = decoding::VocabularyTables::of(vocabulary);
  mass = sampling::mass_of(logits, tables.extends_word);
  const float least = logits[static_cast<std::size_t>(picked)] - kNegligible;
  const std::string_view start = vocabulary.text(picked).substr(0, typed.size() == 1 ? 1 : 2);
  tables.prefixes.for_each_prefix_match(vocabulary, start, [&](Token token) {
    if (const auto id = static_cast<std::size_t>(token); id < logits.size() && logits[id] > least) {
      entries.push_back({token, mass.probability(logits[id])});
    }
  });
}

// Sums over the tokens that reach or pass the end of the first `size` bytes, and agree with them.
// weigh(extra) gets the bytes that a token has past that end.
template <class Weigh>
double Lattice::sum_up_to(std::size_t size, const Weigh& weigh) const {
  const auto end = std::ranges::lower_bound(nodes_, size, {}, &Node::offset);
  double sum = 0;
  for (const Node& node : std::span(end - std::min(kMaxMerged, end - nodes_.begin()), end)) {
    const std::string_view rest = bytes().substr(node.offset, size - node.offset);
    for (const auto& [token, probability] : node.next.entries) {
      if (const std::string_view own = vocabulary_.bytes(token); own.starts_with(rest)) {
        sum += node.reach * probability * weigh(own.substr(rest.size()));
      }
    }
  }
  return size == 0 ? 1 : sum;
}

void Lattice::append(Token token, NextTokens row) {
  const std::size_t offset = bytes_.size();
  if (!nodes_.empty() && nodes_.back().offset == offset) {
    nodes_.pop_back();  // Its token had no text.
  }
  const double reach =
      sum_up_to(offset, [](std::string_view extra) { return extra.empty() ? 1 : 0; });
  nodes_.push_back({offset, reach, std::move(row)});
  bytes_ += vocabulary_.text(token);
}

double Lattice::probability(std::size_t size, bool ends_word) const {
  const auto next = std::ranges::lower_bound(nodes_, size, {}, &Node::offset);
  const double goes_on = next != nodes_.end() && next->offset == size ? next->next.mass.masked : 0;
  return sum_up_to(size, [&](std::string_view extra) -> double {
    if (ends_word && extra.empty()) {
      return 1 - goes_on;
    }
    return ends_word && decoding::extends_word(extra) ? 0 : 1;
  });
}

}  // namespace nextok::engine
