#include "grammar/matcher/segment_split.h"

#include <algorithm>

#include "decode/text/marker_set.h"

namespace nextok::grammar {
namespace {

using Role = Segmenter::Role;

// No marker ends in one of these, and they are all that most tokens have.
const CharSet& word_chars() {
  static const CharSet set =
      normalised({{' ', ' '}, {'0', '9'}, {'A', 'Z'}, {'a', 'z'}, {0x80, base::kMaxCodePoint}});
  return set;
}

// Whether the grammar is given just `lead` and the byte.
bool is_given(const Segmenter::Transition& next, std::string_view lead, char byte) {
  const Segmenter::Translation* own = next.translation;
  if (own == nullptr) {
    return lead.empty();
  }
  return own->outcomes.empty() && own->text == std::string(lead) + byte;
}

class Classifier {
 public:
  Classifier(Segmenter& segmenter, SegmentSplit& split) : segmenter_(&segmenter), split_(&split) {}

  // Whether every byte of any text of word_chars() is plain in the same role.
  bool is_alike_for_words(Segmenter::State start, Role role) {
    constexpr std::size_t kMaxStates = 64;
    std::vector<Segmenter::State> states = {start};
    for (std::size_t done = 0; done < states.size() && states.size() <= kMaxStates; ++done) {
      for (char32_t code = 0; code < 256; ++code) {
        const auto byte = static_cast<char>(code);
        if (!overlaps(word_chars(), {code, code}) || byte == decoding::kMark) {
          continue;
        }
        const Segmenter::Transition next = segmenter_->step(states[done], byte);
        if (next.role != role || !is_plain(next, done == 0, byte)) {
          return false;
        }
        states.insert(states.end(), std::ranges::count(states, next.to) == 0 ? 1 : 0, next.to);
      }
    }
    return states.size() <= kMaxStates;
  }

  // What all the bytes of a token so far have in common.
  struct Path {
    Role role = Role::rejected;
    bool is_plain = true;
    bool is_string_text = true;
    base::PartialChar partial = {};
  };

  void classify(const TokenTrie::Node& node, Segmenter::State from, const Path& before) {
    for (const TokenTrie::Node& child : split_->trie->children(node)) {
      const Segmenter::Transition next = segmenter_->step(from, child.byte);
      if (next.role == Role::rejected) {
        continue;
      }
      const Path path = extended(before, next, child.byte);
      bytes_.push_back(child.byte);
      if (before.is_plain && !path.is_plain) {
        split_->crossings.emplace_back(bytes_, &child);
      }
      if (path.is_plain || path.is_string_text) {
        Mask& plain = next.role == Role::free ? split_->free : split_->constrained;
        allow(split_->trie->tokens_at(child), path.is_plain ? plain : split_->string_text);
        classify(child, next.to, path);
      } else {
        split_->crossings_of_any_text.emplace_back(bytes_, &child);
      }
      bytes_.pop_back();
    }
  }

 private:
  [[nodiscard]] bool is_plain(const Segmenter::Transition& next, bool is_first, char byte) const {
    return next.role == Role::free ||
           (next.role == Role::constrained && next.root == split_->root &&
            is_given(next, is_first ? split_->lead : "", byte));
  }

  Path extended(Path path, const Segmenter::Transition& next, char byte) {
    const bool is_first = bytes_.empty();
    if (next.role == Role::constrained && is_first && split_->root == kNone) {
      split_->root = next.root;
    }
    path.is_plain =
        path.is_plain && is_plain(next, is_first, byte) && (is_first || next.role == path.role);
    path.is_string_text = path.is_string_text && next.is_string_text && path.partial.take(byte);
    path.partial = path.partial.missing == 0 ? base::PartialChar() : path.partial;
    path.role = next.role;
    return path;
  }

  Segmenter* segmenter_;
  SegmentSplit* split_;
  std::string bytes_;
};

}  // namespace

SegmentSplit::SegmentSplit(Segmenter& segmenter, Segmenter::State state, const TokenTables& tables)
    : free(tables.mask_size()),
      constrained(tables.mask_size()),
      string_text(tables.mask_size()),
      trie(&tables.trie()) {
  const Segmenter::Transition letter = segmenter.step(state, 'a');
  if (letter.role == Role::constrained) {
    root = letter.root;
    if (letter.translation != nullptr && letter.translation->text.ends_with('a')) {
      lead = letter.translation->text.substr(0, letter.translation->text.size() - 1);
    }
  }
  Classifier classifier(segmenter, *this);
  if (classifier.is_alike_for_words(state, letter.role)) {
    words = tables.group(word_chars());
    trie = &words->others;
    (letter.role == Role::free ? free : constrained) = words->up_to.back();
  }
  classifier.classify(trie->root(), state, {});
}

}  // namespace nextok::grammar
