#include "decode/text/phrase_set.h"

#include <algorithm>
#include <utility>

namespace nextok::decoding {

PhraseSet::PhraseSet(std::span<const std::string> phrases)
    : phrases_(phrases.begin(), phrases.end()), nodes_(1), labels_(1, '\0') {
  phrases_.emplace_back();
  std::ranges::sort(phrases_);
  // For each node, the range of phrases that start with its text.
  std::vector<std::pair<std::size_t, std::size_t>> ranges = {{0, phrases_.size()}};
  for (State parent = 0; parent < nodes_.size(); ++parent) {
    const std::uint32_t depth = nodes_[parent].depth;
    auto [first, end] = ranges[parent];
    while (first < end && phrases_[first].size() == depth) {
      ++first;
    }
    nodes_[parent].first_child = static_cast<State>(nodes_.size());
    while (first < end) {
      const char byte = phrases_[first][depth];
      const State fallback = parent == 0 ? 0 : next(nodes_[parent].fallback, byte);
      const bool is_whole = phrases_[first].size() == depth + 1;
      if (parent == 0) {
        from_root_.at(static_cast<unsigned char>(byte)) = static_cast<State>(nodes_.size());
      }
      nodes_.push_back(
          {.fallback = fallback,
           .depth = depth + 1,
           .found = is_whole ? static_cast<std::uint32_t>(first) : nodes_[fallback].found});
      labels_ += byte;
      const std::size_t start = first;
      while (first < end && phrases_[first][depth] == byte) {
        ++first;
      }
      ranges.emplace_back(start, first);
    }
    nodes_[parent].end_child = static_cast<State>(nodes_.size());
  }
}

PhraseSet::State PhraseSet::next(State state, char byte) const {
  for (; state != 0; state = nodes_[state].fallback) {
    for (State child = nodes_[state].first_child; child != nodes_[state].end_child; ++child) {
      if (labels_[child] == byte) {
        return child;
      }
    }
  }
  return from_root_.at(static_cast<unsigned char>(byte));
}

}  // namespace nextok::decoding
