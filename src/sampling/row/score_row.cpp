#include "sampling/row/score_row.h"

#include <functional>
#include <numeric>
#include <utility>

namespace nextok::sampling {
namespace {

constexpr std::size_t kWordsInBlock = kBlock / 32;

std::uint32_t all_of(TokenMask words) {
  std::uint32_t common = ~0U;
  for (const std::uint32_t word : words) {
    common &= word;
  }
  return common;
}

std::size_t checked_size(Logits logits) {
  check_size(logits);
  return logits.size();
}

}  // namespace

Workspace& Workspace::for_row(std::size_t size) {
  // On the heap, since large thread-local objects burden every thread of the host program.
  thread_local const auto workspace = std::make_unique_for_overwrite<Workspace>();
  if (size > workspace->capacity) {
    const std::size_t padded = size + kWeightBatch;
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    workspace->ranks = std::make_unique_for_overwrite<Rank[]>(padded);
    workspace->spare_ranks = std::make_unique_for_overwrite<Rank[]>(padded);
    workspace->sums = std::make_unique_for_overwrite<std::uint64_t[]>(padded);
    workspace->dry_bias = std::make_unique_for_overwrite<float[]>(blocks_in(size) * kBlock);
    // NOLINTEND(modernize-avoid-c-arrays)
    workspace->capacity = size;
  }
  return *workspace;
}

ScoreRow::ScoreRow(const Kernels& kernels, Logits logits)
    : kernels_(&kernels),
      workspace_(&Workspace::for_row(checked_size(logits))),
      logits_(logits),
      blocks_(blocks_in(logits.size())) {
  float* maxima = workspace_->bounds.data();
  const std::size_t whole = logits.size() / kBlock;
  bool may_have_nan = kernels.scan(logits.data(), logits.type(), whole, maxima);
  if (whole < blocks_) {
    may_have_nan = kernels.scan(read(whole), LogitType::f32, 1, maxima + whole) || may_have_nan;
  }
  std::fill(maxima + blocks_, maxima + bounds().size(), kNoCandidate);
  highest_bound_ = kernels.max(maxima, bounds().size());
  if (may_have_nan || highest_bound_ == kInfinity) {
    check_values(logits);
  }
}

void ScoreRow::adjust(const Pick& pick) {
  const Chain& chain = *pick.chain;
  mask_ = pick.mask;
  penalties_ = chain.penalties;
  bias_ = chain.bias.blocks().empty() ? nullptr : &chain.bias;
  counts_ = pick.counts == nullptr || pick.counts->blocks().empty() ? nullptr : pick.counts;
  has_dry_ = chain.dry.is_on() && chain.dry.find_penalties(pick.history, *workspace_);

  if (counts_ != nullptr) {
    prefetch_counts();
  }

  // Lowering scores keeps the bounds valid, so only blocks whose scores may rise are read now.
  for (const std::size_t block : chain.raised_blocks) {
    update_bound(block);
  }
  if (counts_ != nullptr && chain.penalties_can_raise) {
    for (const std::size_t block : counts_->blocks()) {
      update_bound(block);
    }
  }
}

void ScoreRow::drop_below(Rank cut) {
  if (cut <= std::max(cut_, last_rank_of(kLowestScore))) {
    return;
  }
  cut_ = cut;
  const float floor = score_of(cut);
  for (std::size_t first = 0; first < blocks_; first += kBlock) {
    kernels_->apply_floor(floor, &workspace_->bounds[first]);
  }
}

void ScoreRow::drop_top(Rank last) {
  top_cut_ = last;
  for_each_block(score_of(last), [&](std::size_t block) { update_bound(block); });
  highest_bound_ = kernels_->max(bounds().data(), bounds().size());
}

void ScoreRow::drop_masked_blocks() {
  for (std::size_t block = 0; block < blocks_ && !mask_.empty(); ++block) {
    const TokenMask words = mask_of(block, 1);
    const bool empty = std::reduce(words.begin(), words.end(), 0U, std::bit_or()) == 0;
    workspace_->bounds[block] = empty ? kNoCandidate : workspace_->bounds[block];
  }
}

const float* ScoreRow::read(std::size_t first_block, std::size_t blocks) const {
  const std::size_t first = first_block * kBlock;
  const std::size_t count = std::min(blocks * kBlock, size() - first);
  const bool wide = logits_.type() == LogitType::f32;
  const void* source = static_cast<const std::byte*>(logits_.data()) + first * (wide ? 4 : 2);

  // `current` points into the caller's row until a step has to change the scores.
  const auto* current = static_cast<const float*>(source);
  float* scores = workspace_->scores.data();
  if (!wide || count < blocks * kBlock) {
    kernels_->widen(source, logits_.type(), count, scores);
    std::fill(scores + count, scores + blocks * kBlock, kNoCandidate);
    current = scores;
  }
  if (const TokenMask words = mask_of(first_block, blocks); ~all_of(words) != 0) {
    kernels_->apply_mask(words.data(), current, words.size() * 32, scores);
    current = scores;
  }
  if (cut_ == 0 && top_cut_ == 0 && bias_ == nullptr && !is_penalised()) {
    return current;
  }
  for (std::size_t i = 0; i < blocks; ++i) {
    if (is_adjusted(first_block + i)) {
      if (std::exchange(current, scores) != scores) {
        kernels_->widen(source, LogitType::f32, count, scores);
      }
      adjust_block(first_block + i, scores + i * kBlock);
    }
  }
  return current;
}

Rank* ScoreRow::gather(std::size_t first_block, std::size_t blocks, float low, float high,
                       Rank* end) const {
  const float* scores = read(first_block, blocks);
  std::array<std::uint64_t, kChunk / 64> bits;
  kernels_->match(scores, blocks * kBlock, low, high, bits.data());
  for_each_bit(std::span(bits).first(blocks * kBlock / 64),
               [&](std::size_t i) { *end++ = rank_of(scores[i], first_block * kBlock + i); });
  return end;
}

std::span<const std::uint64_t> ScoreRow::match_blocks(const float* bounds, float low,
                                                      BlockBits& bits) const {
  const std::size_t count = this->bounds().size();
  kernels_->match(bounds, count, std::max(low, kLowestScore), kInfinity, bits.data());
  return {bits.data(), count / 64};
}

TokenMask ScoreRow::mask_of(std::size_t first_block, std::size_t blocks) const {
  const TokenMask rest = mask_.subspan(std::min(first_block * kWordsInBlock, mask_.size()));
  return rest.first(std::min(blocks * kWordsInBlock, rest.size()));
}

bool ScoreRow::is_adjusted(std::size_t block) const {
  return cut_ != 0 || top_cut_ != 0 || (has_dry_ && workspace_->dry_blocks[block]) ||
         (bias_ != nullptr && bias_->find(block) != nullptr) ||
         (counts_ != nullptr && counts_->find(block) != nullptr);
}

void ScoreRow::adjust_block(std::size_t block, float* scores) const {
  if (const BiasPage* page = bias_ == nullptr ? nullptr : bias_->find(block)) {
    kernels_->apply_bias(page->bias.data(), scores);
  }
  if (const CountPage* page = counts_ == nullptr ? nullptr : counts_->find(block)) {
    kernels_->apply_penalties(*page, penalties_, scores);
  }
  if (has_dry_ && workspace_->dry_blocks[block]) {
    kernels_->apply_bias(&workspace_->dry_bias[block * kBlock], scores);
  }
  if (cut_ != 0) {
    drop_below_in_block(block, scores);
  }
  if (top_cut_ != 0) {
    drop_top_in_block(block, scores);
  }
}

void ScoreRow::drop_top_in_block(std::size_t block, float* scores) const {
  std::array<std::uint64_t, kBlock / 64> high = {};
  kernels_->match(scores, kBlock, score_of(top_cut_), kInfinity, high.data());
  for_each_bit(high, [&](std::size_t i) {
    scores[i] = rank_of(scores[i], block * kBlock + i) >= top_cut_ ? kNoCandidate : scores[i];
  });
}

// Ties rank by id, so a score equal to the cut's is kept up to the cut's id and dropped after it.
void ScoreRow::drop_below_in_block(std::size_t block, float* scores) const {
  const float floor = score_of(cut_);
  const std::size_t last_kept = static_cast<std::size_t>(token_of(cut_)) / kBlock;
  if (block != last_kept) {
    kernels_->apply_floor(block < last_kept ? floor : next_above(floor), scores);
    return;
  }
  for (std::size_t i = 0; i < kBlock; ++i) {
    scores[i] = rank_of(scores[i], block * kBlock + i) >= cut_ ? scores[i] : kNoCandidate;
  }
}

// A forward pass leaves no page in the processor's cache. Those of the likeliest blocks are fetched
// side by side here, which is faster than waiting for each in turn.
void ScoreRow::prefetch_counts() const {
  constexpr float kDepth = 9;
  std::array<const CountPage*, 32> pages;
  std::size_t count = 0;
  const auto blocks = counts_->blocks();
  for (std::size_t i = 0; i < blocks.size() && count < pages.size(); ++i) {
    pages[count] = counts_->find(blocks[i]);
    count += workspace_->bounds[blocks[i]] >= highest_bound_ - kDepth ? 1U : 0U;
  }
  for (const CountPage* page : std::span(pages).first(count)) {
    __builtin_prefetch(&page->groups);
  }
  for (const CountPage* page : std::span(pages).first(count)) {
    const std::size_t id = kCountGroup * static_cast<std::size_t>(std::countr_zero(page->groups));
    __builtin_prefetch(&page->repeats[id]);
    __builtin_prefetch(&page->uses[id]);
  }
}

void ScoreRow::update_bound(std::size_t block) {
  workspace_->bounds[block] = kernels_->max(read(block), kBlock);
  highest_bound_ = std::max(highest_bound_, workspace_->bounds[block]);
}

}  // namespace nextok::sampling
