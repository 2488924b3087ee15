#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "base/string_list.h"
#include "tokenizer/definition.h"
#include "tokenizer/padded_text.h"

namespace nextok::tokenizer {

inline constexpr Token kNoToken = -1;
inline constexpr std::uint32_t kNoMerge = std::numeric_limits<std::uint32_t>::max();

// The tokens that ordinary text is made of, and their merges. Threads may share it.
//
// A merge is found through the bytes of the token that it makes, and not through a pair of ids. So
// one hash table serves whole words, BPE's merges and SentencePiece's scores, and loading takes one
// look-up for each merge.
class MergeTable {
 public:
  struct Entry {
    std::uint64_t head = 0;  // The first seven bytes, and the size up to 255. 0 if it is empty.
    Token token = kNoToken;
    std::uint32_t rank = kNoMerge;  // Of a merge that makes it. The lowest rank merges first.
  };

  // `bytes` has each token's bytes, and must outlive this. Only the ids that `is_text` holds for
  // can come from a text. Throws InputError.
  MergeTable(const Definition& definition, const base::StringList& bytes,
             const std::vector<bool>& is_text);

  // Null if no token has these bytes, which are part of a PaddedText and not empty.
  [[nodiscard]] const Entry* find(std::string_view bytes) const {
    return find(bytes, home_of(bytes));
  }

  // The same in two steps, between which the entry comes into the CPU's cache.
  [[nodiscard]] std::size_t prefetch(std::string_view bytes) const {
    const std::size_t home = home_of(bytes);
    __builtin_prefetch(&entries_[home]);
    return home;
  }
  [[nodiscard]] const Entry* find(std::string_view bytes, std::size_t home) const {
    const Entry& entry = entries_[place_of(bytes, home)];
    return entry.head == 0 ? nullptr : &entry;
  }

  // The rank of the merge that makes a token from its first `left_size` bytes and the rest.
  [[nodiscard]] std::uint32_t rank_of(const Entry& entry, std::size_t left_size) const {
    std::uint32_t rank = entry.rank;
    while (rank < merges_.size() && merges_[rank].left_size != left_size) {
      rank = merges_[rank].next;
    }
    return rank;
  }

  // Whether a word with a token's bytes is known to be encoded as that token. Merging does not
  // reach every token, and trying them all would take longer than the rest of loading.
  [[nodiscard]] bool is_whole(Token token) const {
    return ignores_merges_ ||
           is_whole_[static_cast<std::size_t>(token)].load(std::memory_order_relaxed);
  }
  void mark_whole(Token token) const {
    is_whole_[static_cast<std::size_t>(token)].store(true, std::memory_order_relaxed);
  }

  // The token for one byte, or kNoToken.
  [[nodiscard]] Token byte_token(char byte) const {
    return byte_tokens_[static_cast<std::uint8_t>(byte)];
  }

  // Whether any token has these two bytes side by side. Only SentencePiece's table knows that.
  [[nodiscard]] bool joins(char left, char right) const { return joins_[pair_index(left, right)]; }

  [[nodiscard]] Alphabet alphabet() const { return alphabet_; }

 private:
  // By rank. The merges that make one token form a list.
  struct Merge {
    std::uint32_t left_size = 0;
    std::uint32_t next = kNoMerge;
  };

  static constexpr std::size_t kHeadBytes = 7;

  static std::size_t pair_index(char left, char right) {
    return std::size_t{static_cast<std::uint8_t>(left)} << 8U | static_cast<std::uint8_t>(right);
  }

  static std::uint64_t head_of(std::string_view bytes) {
    const std::size_t bits = 8 * std::min(bytes.size(), kHeadBytes);
    return (load_eight(std::to_address(bytes.begin())) & ((std::uint64_t{1} << bits) - 1)) |
           std::min<std::uint64_t>(bytes.size(), 255) << 56U;
  }

  // Where the search for these bytes starts.
  [[nodiscard]] std::size_t home_of(std::string_view bytes) const {
    std::uint64_t hash = head_of(bytes) * kHashMultiplier;
    for (std::size_t end = bytes.size(); end > kHeadBytes; end -= 8) {
      hash = (hash ^ hash >> 32U ^ load_eight(&bytes[end - 8])) * kHashMultiplier;
    }
    return hash >> shift_;
  }

  // The entry that has these bytes, or else the empty one where they belong.
  [[nodiscard, gnu::always_inline]] std::size_t place_of(std::string_view bytes,
                                                         std::size_t home) const {
    const std::uint64_t head = head_of(bytes);
    for (std::size_t place = home;; place = (place + 1) & (entries_.size() - 1)) {
      const Entry& entry = entries_[place];
      if (entry.head == 0 ||
          (entry.head == head && (bytes.size() <= kHeadBytes ||
                                  (*bytes_)[static_cast<std::size_t>(entry.token)] == bytes))) {
        return place;
      }
    }
  }

  template <class Write, class Visit>
  void visit_entries(std::size_t count, const Write& write, const Visit& visit);
  void add_tokens(const Definition& definition, const std::vector<bool>& is_text);
  void add_merges(const Definition& definition, const std::vector<bool>& is_text);

  const base::StringList* bytes_;
  Alphabet alphabet_;
  bool ignores_merges_;
  std::vector<Entry> entries_;  // Open addressing, little more than half full at most.
  int shift_;
  std::vector<Merge> merges_;  // Empty where ranks come from scores.
  mutable std::vector<std::atomic<bool>> is_whole_;
  std::array<Token, 256> byte_tokens_ = {};
  std::bitset<std::size_t{1} << 16U> joins_;
};

}  // namespace nextok::tokenizer
