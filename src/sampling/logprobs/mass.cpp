#include "sampling/logprobs/mass.h"

#include <algorithm>
#include <array>

#include "sampling/row/score_row.h"

namespace nextok::sampling {

Mass mass_of(Logits logits, TokenMask mask) {
  const Kernels& kernels = active_kernels();
  const ScoreRow row(kernels, logits);
  const float best = row.highest_bound();
  std::array<std::uint64_t, kChunk> sums{};
  std::array<float, kChunk> kept{};
  std::uint64_t total = 0;
  std::uint64_t masked = 0;
  for (std::size_t block = 0; block < row.blocks(); block += kChunk / kBlock) {
    const std::size_t count = std::min(kChunk, (row.blocks() - block) * kBlock);
    const float* scores = row.read(block, count / kBlock);
    kernels.running_sums(scores, count, best, 1, total, sums.data());
    total = sums.at(count - 1);

    std::array<std::uint32_t, mask_words(kChunk)> words{};
    const TokenMask rest = mask.subspan(std::min(mask.size(), mask_words(block * kBlock)));
    std::copy_n(rest.begin(), std::min(rest.size(), words.size()), words.begin());
    kernels.apply_mask(words.data(), scores, count, kept.data());
    kernels.running_sums(kept.data(), count, best, 1, masked, sums.data());
    masked = sums.at(count - 1);
  }
  return {.best = best,
          .total = static_cast<double>(total) / static_cast<double>(weight_of(0)),
          .masked = static_cast<double>(masked) / static_cast<double>(total)};
}

}  // namespace nextok::sampling
