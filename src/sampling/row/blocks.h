#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nextok::sampling {

// A row is read in blocks of this many logits, and most blocks are read once only.
inline constexpr std::size_t kBlock = 128;

constexpr std::size_t blocks_in(std::size_t size) { return (size + kBlock - 1) / kBlock; }

// What logit_bias adds to each score of a block; -inf bans.
struct BiasPage {
  std::array<float, kBlock> bias = {};
};

inline constexpr std::size_t kCountGroup = 16;

// How often each token of a block occurs in the history, within each penalty's window.
struct alignas(64) CountPage {
  std::array<std::int32_t, kBlock> repeats = {};  // For repetition_penalty.
  std::array<std::int32_t, kBlock> uses = {};     // For presence_penalty and frequency_penalty.
  std::size_t total = 0;
  std::uint32_t groups = 0;  // A bit for each kCountGroup ids, set once one of them is counted.
};

// A sparse array over token ids, with a dense page for each block that has an entry. Memory grows
// only with the ids in use, and applying a page is one SIMD pass however full it is.
template <class Page>
class BlockPages {
 public:
  [[nodiscard]] const Page* find(std::size_t block) const {
    return block < slots_.size() && slots_[block] != 0 ? &pages_[slots_[block] - 1U] : nullptr;
  }

  // The block's page, blank if it had none.
  Page& open(std::size_t block) {
    if (block >= slots_.size()) {
      slots_.resize(block + 1);
    }
    if (slots_[block] == 0) {
      pages_.emplace_back();
      blocks_.push_back(static_cast<std::uint16_t>(block));
      slots_[block] = static_cast<std::uint16_t>(pages_.size());
    }
    return pages_[slots_[block] - 1U];
  }

  void close(std::size_t block) {
    const std::uint16_t slot = slots_[block];
    pages_[slot - 1U] = pages_.back();
    blocks_[slot - 1U] = blocks_.back();
    slots_[blocks_.back()] = slot;
    slots_[block] = 0;
    pages_.pop_back();
    blocks_.pop_back();
  }

  void reserve(std::size_t pages, std::size_t blocks) {
    pages_.reserve(pages);
    blocks_.reserve(pages);
    slots_.reserve(blocks);
  }

  // The blocks that have a page, in no order.
  [[nodiscard]] std::span<const std::uint16_t> blocks() const { return blocks_; }

 private:
  std::vector<std::uint16_t> slots_;  // By block: 1 + the page's index, or 0.
  std::vector<Page> pages_;
  std::vector<std::uint16_t> blocks_;  // By page.
};

}  // namespace nextok::sampling
