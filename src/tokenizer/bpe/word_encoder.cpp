#include "tokenizer/bpe/word_encoder.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "base/utf8.h"

namespace nextok::tokenizer {
namespace {

constexpr std::uint64_t kNoKey = std::numeric_limits<std::uint64_t>::max();
constexpr std::size_t kWindowBytes = 256;

}  // namespace

void WordEncoder::flush() {
  for (const auto& [word, home] : std::span(queue_).first(std::exchange(queued_, 0))) {
    const MergeTable::Entry* entry = table_->find(word, home);
    if (entry != nullptr && table_->is_whole(entry->token)) {
      out_->push_back(entry->token);
    } else {
      encode_slowly(word, entry);
    }
    unchecked_bytes_ += word.size();
  }
  if (unchecked_bytes_ > kBytesBetweenChecks) {
    unchecked_bytes_ = 0;
    limits_->check(out_->size());
  }
}

void WordEncoder::encode_slowly(std::string_view word, const MergeTable::Entry* entry) {
  const std::size_t start = out_->size();
  // A word that is a token is merged only once, to mark it as whole.
  if (entry != nullptr || word.size() > WordCache::kMaxWordBytes ||
      start > std::numeric_limits<std::uint32_t>::max()) {
    encode_by_merging(word, entry);
    return;
  }
  WordCache::Entry& known = cache_.entry_for(word);
  for (std::size_t index = 0; index < known.count; ++index) {
    out_->push_back((*out_)[known.start + index]);
  }
  if (known.count == 0) {
    encode_by_merging(word, entry);
    known.start = static_cast<std::uint32_t>(start);
    known.count = static_cast<std::uint32_t>(out_->size() - start);
  }
}

void WordEncoder::encode_by_merging(std::string_view word, const MergeTable::Entry* entry) {
  if (table_->alphabet() == Alphabet::byte_level) {
    word = without_unknown_bytes(word);
  }
  merge_in_windows(word);
  if (entry != nullptr && pieces_.size() == 1 && pieces_[0].token == entry->token) {
    table_->mark_whole(entry->token);
  }
  for (const auto [size, token] : pieces_) {
    token != kNoToken ? out_->push_back(token) : fall_back_on_bytes(word.substr(0, size));
    word.remove_prefix(size);
  }
}

void WordEncoder::fall_back_on_bytes(std::string_view character) {
  for (const char byte : character == " " ? kMetaspace : character) {
    if (table_->byte_token(byte) != kNoToken) {
      out_->push_back(table_->byte_token(byte));
    }
  }
}

// tokenizers drops a byte that has no token before it merges, so its neighbours may join.
std::string_view WordEncoder::without_unknown_bytes(std::string_view word) {
  const auto is_known = [this](char byte) { return table_->byte_token(byte) != kNoToken; };
  if (std::ranges::all_of(word, is_known)) {
    return word;
  }
  return known_bytes_.assign(
      [&](std::string& out) { std::ranges::copy_if(word, std::back_inserter(out), is_known); });
}

// A list of tokens is a word's encoding exactly if each two neighbours are the encoding of their
// own bytes. So a long word is merged a window at a time, each starting at one of the last pieces.
// If that piece comes out as before, it still fits the one before it. Otherwise the window starts
// further back. That keeps the time linear in the word.
void WordEncoder::merge_in_windows(std::string_view word) {
  pieces_.clear();
  for (std::size_t done = 0, redone = 2; done < word.size();) {
    const std::size_t kept = pieces_.size() - std::min(redone, pieces_.size());
    std::size_t start = done;
    for (std::size_t index = kept; index < pieces_.size(); ++index) {
      start -= pieces_[index].size;
    }
    std::size_t end = std::min(word.size(), done + std::max(kWindowBytes, 2 * (done - start)));
    end = base::next_char_start(word, end);
    merge(word.substr(start, end - start));
    if (kept != 0 && symbols_[0].next != pieces_[kept].size) {
      redone *= 2;
      continue;
    }
    pieces_.resize(kept);
    for (std::uint32_t at = 0; at < end - start; at = symbols_[at].next) {
      pieces_.push_back({symbols_[at].next - at, symbols_[at].token});
    }
    if (end < word.size() && end > kBytesBetweenChecks) {
      limits_->check(out_->size() + kept);
    }
    done = end;
    redone = 2;
  }
}

void WordEncoder::start_symbols(std::string_view window) {
  const bool is_bytes = table_->alphabet() == Alphabet::byte_level;
  if (symbols_.size() <= window.size()) {
    symbols_.resize(window.size() + 1);
    tree_.resize(2 * window.size());
  }
  for (std::uint32_t at = 0, previous = 0; at < window.size();) {
    Symbol& symbol = symbols_[at];
    symbol = {.previous = previous, .next = at + 1, .token = table_->byte_token(window[at])};
    if (!is_bytes) {
      symbol.next = static_cast<std::uint32_t>(base::next_char_start(window, at + 1));
      const MergeTable::Entry* entry = table_->find(window.substr(at, symbol.next - at));
      symbol.token = entry != nullptr ? entry->token : kNoToken;
    }
    previous = std::exchange(at, symbol.next);
  }
}

// The key of the merge of the symbol at `start` with the next.
std::uint64_t WordEncoder::key_at(std::string_view window, std::uint32_t start) {
  Symbol& symbol = symbols_[start];
  if (symbol.next == window.size()) {
    return kNoKey;
  }
  const MergeTable::Entry* entry =
      table_->find({window.data() + start, symbols_[symbol.next].next - start});
  if (entry == nullptr) {
    return kNoKey;
  }
  symbol.merged = entry->token;
  const std::uint32_t rank = table_->rank_of(*entry, symbol.next - start);
  return rank == kNoMerge ? kNoKey : std::uint64_t{rank} << 32U | start;
}

void WordEncoder::merge(std::string_view window) {
  start_symbols(window);
  const std::size_t size = window.size();
  std::uint64_t* const tree = tree_.data();
  std::fill_n(tree + size, size, kNoKey);
  for (std::uint32_t at = 0; at < size; at = symbols_[at].next) {
    tree[size + at] = key_at(window, at);
  }
  for (std::size_t node = size - 1; node != 0; --node) {
    tree[node] = std::min(tree[2 * node], tree[2 * node + 1]);
  }
  const auto set = [&](std::uint32_t at, std::uint64_t key) {
    std::size_t node = size + at;
    for (tree[node] = key; node != 1; node /= 2) {
      tree[node / 2] = key = std::min(key, tree[node ^ 1U]);
    }
  };
  while (tree[1] != kNoKey) {
    const auto at = static_cast<std::uint32_t>(tree[1]);
    Symbol& symbol = symbols_[at];
    const std::uint32_t right = symbol.next;
    symbol.token = symbol.merged;
    symbol.next = symbols_[right].next;
    symbols_[symbol.next].previous = at;
    // Both look-ups come first, so that their cache misses overlap.
    const std::uint64_t after = key_at(window, at);
    const std::uint64_t before = at == 0 ? after : key_at(window, symbol.previous);
    set(right, kNoKey);
    set(at, after);
    set(symbol.previous, before);
  }
}

}  // namespace nextok::tokenizer
