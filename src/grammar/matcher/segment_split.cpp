#include "grammar/matcher/segment_split.h"

#include <algorithm>

namespace nextok::grammar {
namespace {

using Role = Segmenter::Role;

// No marker ends in one of these, and they are all that most tokens have.
const CharSet& word_chars() {
  static const CharSet set =
      normalised({{' ', ' '}, {'0', '9'}, {'A', 'Z'}, {'a', 'z'}, {0x80, base::kMaxCodePoint}});
  return set;
}

bool is_plain(const Segmenter::Transition& next, std::uint32_t root) {
  return next.role == Role::free ||
         (next.role == Role::constrained && next.root == root && !next.is_delimiter);
}

// Whether every byte of any text of word_chars() has the role and the root of `first`.
bool is_alike_for_words(Segmenter& segmenter, Segmenter::State start,
                        const Segmenter::Transition& first) {
  constexpr std::size_t kMaxStates = 64;
  std::vector<Segmenter::State> states = {start};
  for (std::size_t done = 0; done < states.size() && states.size() <= kMaxStates; ++done) {
    for (char32_t byte = 0; byte < 256; ++byte) {
      if (!overlaps(word_chars(), {byte, byte})) {
        continue;
      }
      const Segmenter::Transition next = segmenter.step(states[done], static_cast<char>(byte));
      if (next.role != first.role || !is_plain(next, first.root)) {
        return false;
      }
      states.insert(states.end(), std::ranges::count(states, next.to) == 0 ? 1 : 0, next.to);
    }
  }
  return states.size() <= kMaxStates;
}

// `role` is that of all the bytes of `path`.
void classify(Segmenter& segmenter, const TokenTrie::Node& node, Segmenter::State from, Role role,
              std::string& path, SegmentSplit& split) {
  for (const TokenTrie::Node& child : split.trie->children(node)) {
    const Segmenter::Transition next = segmenter.step(from, child.byte);
    if (next.role == Role::rejected) {
      continue;
    }
    if (next.role == Role::constrained && path.empty() && split.root == kNone) {
      split.root = next.root;
    }
    path.push_back(child.byte);
    if (is_plain(next, split.root) && (path.size() == 1 || next.role == role)) {
      allow(split.trie->tokens_at(child), next.role == Role::free ? split.free : split.constrained);
      classify(segmenter, child, next.to, next.role, path, split);
    } else {
      split.crossings.emplace_back(path, &child);
    }
    path.pop_back();
  }
}

}  // namespace

SegmentSplit::SegmentSplit(Segmenter& segmenter, Segmenter::State state, const TokenTables& tables)
    : free(tables.mask_size()), constrained(tables.mask_size()), trie(&tables.trie()) {
  const Segmenter::Transition letter = segmenter.step(state, 'a');
  if (is_alike_for_words(segmenter, state, letter)) {
    words = tables.group(word_chars());
    trie = &words->others;
    (letter.role == Role::free ? free : constrained) = words->up_to.back();
    root = letter.role == Role::free ? kNone : letter.root;
  }
  std::string path;
  classify(segmenter, trie->root(), state, Role::rejected, path, *this);
}

}  // namespace nextok::grammar
