#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/merge_table.h"
#include "tokenizer/bpe/word_cache.h"
#include "tokenizer/padded_text.h"
#include "tokenizer/prompt_limits.h"

namespace nextok::tokenizer {

// Byte-pair encoding: merges the neighbours of the lowest rank, the leftmost first, until none
// merge. One thread uses it.
class WordEncoder {
 public:
  // Tokens are appended to `out`. All three must outlive this.
  WordEncoder(const MergeTable& table, const PromptLimits& limits, std::vector<Token>& out)
      : table_(&table), limits_(&limits), out_(&out) {}

  // The word is not empty, and is part of a PaddedText that lasts until flush(). Waiting for the
  // table took nearly half of the time, so words are queued while their entries are fetched.
  void add(std::string_view word) {
    queue_[queued_++] = {word, table_->prefetch(word)};
    if (queued_ == queue_.size()) {
      flush();
    }
  }

  // Appends the tokens of the queued words.
  void flush();

 private:
  // A shorter text is encoded whole, so that an error can give its exact length.
  static constexpr std::size_t kBytesBetweenChecks = 8192;

  struct Queued {
    std::string_view word;
    std::size_t home = 0;
  };

  // What is merged so far of a window, at the offset of its first byte.
  struct Symbol {
    std::uint32_t previous = 0;
    std::uint32_t next = 0;
    Token token = kNoToken;   // None for a character that falls back on bytes.
    Token merged = kNoToken;  // What it makes with the next.
  };

  // A finished symbol.
  struct Piece {
    std::uint32_t size = 0;
    Token token = kNoToken;
  };

  void encode_slowly(std::string_view word, const MergeTable::Entry* entry);
  void encode_by_merging(std::string_view word, const MergeTable::Entry* entry);
  void fall_back_on_bytes(std::string_view character);
  std::string_view without_unknown_bytes(std::string_view word);
  void merge_in_windows(std::string_view word);
  void start_symbols(std::string_view window);
  void merge(std::string_view window);
  std::uint64_t key_at(std::string_view window, std::uint32_t start);

  const MergeTable* table_;
  const PromptLimits* limits_;
  std::vector<Token>* out_;
  std::array<Queued, 64> queue_;
  std::size_t queued_ = 0;
  std::size_t unchecked_bytes_ = 0;
  WordCache cache_;
  PaddedText known_bytes_;
  std::vector<Symbol> symbols_;
  // A tournament tree. Each leaf has the rank and offset of a symbol's merge with the next, and
  // each other node the lower of its children.
  std::vector<std::uint64_t> tree_;
  std::vector<Piece> pieces_;
};

}  // namespace nextok::tokenizer
