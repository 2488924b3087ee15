#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "nextok/sampling/logits.h"
#include "sampling/chain.h"
#include "sampling/row/rank.h"
#include "sampling/row/row_checks.h"
#include "sampling/row/workspace.h"
#include "sampling/simd/kernels.h"

namespace nextok::sampling {

// Calls visit(index) for each set bit, lowest first.
template <class Visit>
void for_each_bit(std::span<const std::uint64_t> words, const Visit& visit) {
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
      visit(word * 64 + static_cast<std::size_t>(std::countr_zero(bits)));
    }
  }
}

// A row's scores after bans, bias and penalties, without a copy of the row. One pass gives every
// block an upper bound, and the rest is worked out only for the blocks that are read again.
class ScoreRow {
 public:
  // Scans the row for its block bounds. Until adjust(), the scores are the raw logits.
  ScoreRow(const Kernels& kernels, Logits logits);

  // From now on, reads apply the pick's mask, bias and penalties.
  void adjust(const Pick& pick);

  // Drops the candidates that rank below `cut`.
  void drop_below(Rank cut);
  // Drops the candidates from the best down to `last`, inclusive.
  void drop_top(Rank last);

  // Sets the bound of each fully masked block to -inf, which pays when a mask allows few tokens.
  void drop_masked_blocks();

  // The scores of up to kChunk / kBlock blocks, padded with -inf. The next read may overwrite them.
  [[nodiscard]] const float* read(std::size_t first_block, std::size_t blocks = 1) const;

  // Appends the ranks of those blocks' scores in [low, high], in id order. Returns the new end.
  Rank* gather(std::size_t first_block, std::size_t blocks, float low, float high, Rank* end) const;

  // Calls visit(block) in order for each block whose bound reaches `low`.
  template <class Visit>
  void for_each_block(float low, const Visit& visit) const {
    BlockBits bits;
    for_each_bit(match_blocks(bounds().data(), low, bits), visit);
  }

  // The same for runs of such blocks that can be read at once: visit(first_block, blocks).
  // `bounds` stands in for the row's own, so that a caller can leave out blocks.
  template <class Visit>
  void for_each_run(std::span<const float> bounds, float low, const Visit& visit) const {
    BlockBits storage;
    const auto words = match_blocks(bounds.data(), low, storage);
    for (std::size_t word = 0; word < words.size(); ++word) {
      for (std::uint64_t bits = words[word]; bits != 0;) {
        const auto first = static_cast<std::size_t>(std::countr_zero(bits));
        const auto length =
            std::min(static_cast<std::size_t>(std::countr_one(bits >> first)), kChunk / kBlock);
        bits ^= ((std::uint64_t{1} << length) - 1) << first;
        visit(word * 64 + first, length);
      }
    }
  }

  // Calls visit(first_block, blocks, high) for the runs that reach `low`, where `high` has the
  // blocks of the run that also reach `level`.
  template <class Visit>
  void for_each_run(float low, float level, const Visit& visit) const {
    BlockBits storage;
    const auto words = match_blocks(bounds().data(), level, storage);
    for_each_run(bounds(), low, [&](std::size_t first, std::size_t blocks) {
      visit(first, blocks,
            static_cast<BlockSet>(words[first / 64] >> first % 64) & first_blocks(blocks));
    });
  }

  // An upper bound on each block's scores, padded with -inf to a multiple of kBlock.
  [[nodiscard]] std::span<const float> bounds() const {
    return {workspace_->bounds.data(), blocks_in(blocks_) * kBlock};
  }
  [[nodiscard]] float highest_bound() const { return highest_bound_; }
  [[nodiscard]] std::size_t blocks_reaching(float low) const {
    return kernels_->count_at_least(bounds().data(), bounds().size(), low);
  }

  [[nodiscard]] bool is_masked() const { return !mask_.empty(); }
  [[nodiscard]] bool is_penalised() const { return counts_ != nullptr || has_dry_; }
  [[nodiscard]] std::size_t size() const { return logits_.size(); }
  [[nodiscard]] std::size_t blocks() const { return blocks_; }
  [[nodiscard]] const Kernels& kernels() const { return *kernels_; }
  [[nodiscard]] Workspace& workspace() const { return *workspace_; }

 private:
  using BlockBits = std::array<std::uint64_t, kMaxBlocks / 64>;

  std::span<const std::uint64_t> match_blocks(const float* bounds, float low,
                                              BlockBits& bits) const;
  [[nodiscard]] TokenMask mask_of(std::size_t first_block, std::size_t blocks) const;
  [[nodiscard]] bool is_adjusted(std::size_t block) const;
  void adjust_block(std::size_t block, float* scores) const;
  void drop_below_in_block(std::size_t block, float* scores) const;
  void drop_top_in_block(std::size_t block, float* scores) const;
  void prefetch_counts() const;
  void update_bound(std::size_t block);

  const Kernels* kernels_;
  Workspace* workspace_;
  Logits logits_;
  std::size_t blocks_;
  float highest_bound_ = kNoCandidate;

  TokenMask mask_;
  const BlockPages<BiasPage>* bias_ = nullptr;
  const BlockPages<CountPage>* counts_ = nullptr;
  Penalties penalties_;
  bool has_dry_ = false;
  Rank cut_ = 0;      // Lower ranks are dropped; 0 is off.
  Rank top_cut_ = 0;  // This rank and higher ones are dropped; 0 is off.
};

}  // namespace nextok::sampling
