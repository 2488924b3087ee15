#include "decode/vocabulary/dry_breakers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok::decoding {
namespace {

// The length and the id of the longest text token that starts the text, or a length of 0. On a tie
// the highest id wins, since byte-fallback tokens have low ids.
std::pair<std::size_t, Token> longest_token_at(std::string_view text,
                                               const Vocabulary& vocabulary) {
  std::pair<std::size_t, Token> longest = {0, 0};
  VocabularyTables::of(vocabulary)
      .prefixes.for_each_prefix_match(vocabulary, text, [&](Token token) {
        if (const std::size_t size = vocabulary.bytes(token).size(); size <= text.size()) {
          longest = std::max(longest, {size, token});
        }
      });
  return longest;
}

// Tokenizes each proper suffix of the text by greedy longest match. The result is indexed by the
// suffix's start, and has no value where that fails.
std::vector<std::optional<std::vector<Token>>> tokenize_suffixes(std::string_view text,
                                                                 const Vocabulary& vocabulary) {
  std::vector<std::optional<std::vector<Token>>> suffixes(text.size() + 1);
  suffixes.back().emplace();
  for (std::size_t start = text.size() - 1; start > 0; --start) {
    const auto [size, token] = longest_token_at(text.substr(start), vocabulary);
    if (std::optional<std::vector<Token>> tokens = suffixes[start + size]) {
      tokens->insert(tokens->begin(), token);
      suffixes[start] = std::move(tokens);
    }
  }
  return suffixes;
}

// Walks a trie of the breakers from each byte of each token, so the vocabulary is read once.
class BreakerTokenizer {
 public:
  void add_breaker(std::string_view text, const Vocabulary& vocabulary) {
    auto suffixes = tokenize_suffixes(text, vocabulary);
    Index at = 0;
    for (std::size_t size = 1; size <= text.size(); ++size) {
      at = make_child(at, text[size - 1]);
      if (auto& rest = suffixes[size]; rest && !rest->empty()) {
        nodes_[at].tails.push_back(static_cast<Index>(parts_.tails.size()));
        parts_.tails.push_back(std::move(*rest));
      }
    }
    nodes_[at].is_breaker = true;
    breaker_of_tail_.resize(parts_.tails.size(), at);
  }

  void add_token(Token token, std::string_view bytes) {
    contained_.clear();
    started_.clear();
    for (std::size_t start = 0; start < bytes.size(); ++start) {
      walk(bytes.substr(start));
    }
    if (!contained_.empty()) {
      parts_.singles.push_back(token);
    }
    std::ranges::sort(contained_);
    for (const Index node : started_) {
      parts_.heads.push_back({.token = token, .group = group_of(node)});
    }
  }

  sampling::BreakerTable::Parts take() { return std::move(parts_); }

 private:
  using Index = std::uint32_t;

  // A prefix of one or more breakers.
  struct Node {
    std::array<std::uint16_t, 256> next = {};  // validate() allows 10,240 bytes of breakers.
    std::vector<Index> tails;                  // The rest of each of those breakers, in tokens.
    bool is_breaker = false;
  };

  Index make_child(Index parent, char byte) {
    const auto slot = static_cast<unsigned char>(byte);
    if (nodes_[parent].next[slot] == 0) {
      nodes_[parent].next[slot] = static_cast<std::uint16_t>(nodes_.size());
      nodes_.emplace_back();
    }
    return nodes_[parent].next[slot];
  }

  void walk(std::string_view suffix) {
    Index at = 0;
    for (const char byte : suffix) {
      at = nodes_[at].next[static_cast<unsigned char>(byte)];
      if (at == 0) {
        return;
      }
      if (nodes_[at].is_breaker) {
        contained_.push_back(at);
      }
    }
    if (!nodes_[at].tails.empty()) {
      started_.push_back(at);
    }
  }

  // The group of tails that may follow the current token. A token that contains a whole breaker
  // does not also count as the start of that breaker.
  Index group_of(Index node) {
    std::vector<Index> left_out;
    for (std::size_t index = 0; !contained_.empty() && index < nodes_[node].tails.size(); ++index) {
      const Index tail = nodes_[node].tails[index];
      if (std::ranges::binary_search(contained_, breaker_of_tail_[tail])) {
        left_out.push_back(tail);
      }
    }
    const auto [group, is_new] =
        groups_.try_emplace({node, left_out}, static_cast<Index>(parts_.groups.size()));
    if (is_new) {
      std::ranges::set_difference(nodes_[node].tails, left_out,
                                  std::back_inserter(parts_.groups.emplace_back()));
    }
    return group->second;
  }

  std::vector<Node> nodes_ = {Node{}};
  std::vector<Index> breaker_of_tail_;  // The node where its breaker ends.
  std::map<std::pair<Index, std::vector<Index>>, Index> groups_;
  sampling::BreakerTable::Parts parts_;
  // The nodes of the breakers that the current token contains, and of the prefixes it ends with.
  std::vector<Index> contained_;
  std::vector<Index> started_;
};

}  // namespace

std::shared_ptr<const sampling::BreakerTable> tokenize_breakers(
    std::span<const std::string> breakers, const Vocabulary& vocabulary) {
  BreakerTokenizer tokenizer;
  for (const std::string& breaker : breakers) {
    if (!breaker.empty()) {
      tokenizer.add_breaker(breaker, vocabulary);
    }
  }
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    tokenizer.add_token(token, vocabulary.bytes(token));
  }
  return std::make_shared<const sampling::BreakerTable>(tokenizer.take());
}

}  // namespace nextok::decoding
