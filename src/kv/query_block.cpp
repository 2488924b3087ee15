#include "kv/query_block.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/exact_math.h"
#include "kv/channels.h"

namespace nextok::kv {

std::size_t QueryBlock::limit(std::size_t head_size) {
  return std::min(kMaxBlockQueries, std::tuple_size_v<Buffer> / partial_stride(head_size));
}

QueryBlock::QueryBlock(const Queries& work, const Row& row, std::size_t head, std::size_t first,
                       std::size_t count)
    : work_(&work),
      row_(&row),
      layout_(work.cache->format()),
      sharing_(work.queries.shape.heads / work.cache->format().heads),
      head_(head),
      first_(first),
      count_(count) {}

std::size_t QueryBlock::token_of(std::size_t query) const { return (first_ + query) / sharing_; }

std::size_t QueryBlock::head_of(std::size_t query) const {
  return head_ * sharing_ + (first_ + query) % sharing_;
}

std::size_t QueryBlock::keys_seen(std::size_t query) const {
  return row_->length() - work_->queries.shape.tokens + token_of(query) + 1;
}

std::size_t QueryBlock::first_to_see(std::size_t span) const {
  std::size_t query = 0;
  while (keys_seen(query) <= span * kSpanTokens) {
    ++query;
  }
  return query;
}

std::size_t QueryBlock::spans() const { return divide_up(keys_seen(count_ - 1), kSpanTokens); }

std::size_t QueryBlock::partial_floats() const {
  return count_ * partial_stride(layout_.head_size);
}

void QueryBlock::prepare(float* queries) const {
  const std::size_t size = layout_.head_size;
  // Scores are in base 2, which saves the exponential a step.
  const float scale = work_->scale.value_or(1.0F / std::sqrt(static_cast<float>(size))) *
                      std::numbers::log2e_v<float>;
  for (std::size_t query = 0; query < count_; ++query) {
    const std::span channels(queries + query * size, size);
    gather(work_->queries, token_of(query), head_of(query), channels.data());
    if (work_->cache->format().rotate) {
      active_kernels().rotate(channels.data(), size, channels.data());
    }
    for (float& channel : channels) {
      channel *= scale;
    }
  }
}

void QueryBlock::attend(const float* queries, std::size_t span, float* partials) const {
  const std::size_t skipped = first_to_see(span);
  SpanWork work;
  work.count = count_ - skipped;
  work.queries = queries + skipped * layout_.head_size;
  work.partials = partials + skipped * partial_stride(layout_.head_size);
  for (std::size_t i = 0; i < work.count; ++i) {
    work.seen[i] = std::min(keys_seen(skipped + i) - span * kSpanTokens, kSpanTokens);
  }
  attend(work, span);
}

// Fills in where the keys are.
void QueryBlock::attend(SpanWork& work, std::size_t span) const {
  work.layout = &layout_;
  for (std::size_t i = 0; i < work.keys.size(); ++i) {
    const std::size_t page = std::min(span * kSpanPages + i, row_->pages() - 1);
    work.keys[i] = row_->page(page) + layout_.block(head_, Part::keys);
  }
  active_kernels().attend[static_cast<std::size_t>(layout_.type)](work);
}

// `totals` begin as the partial results of span 0, which every query sees.
void QueryBlock::merge(std::size_t span, const float* partials, float* totals) const {
  const std::size_t size = layout_.head_size;
  const std::size_t stride = partial_stride(size);
  for (std::size_t query = first_to_see(span); query < count_; ++query) {
    const float* partial = partials + query * stride;
    float* total = totals + query * stride;
    const float peak = std::max(total[peak_at(size)], partial[peak_at(size)]);
    const float old_weight = base::exp2(total[peak_at(size)] - peak);
    const float new_weight = base::exp2(partial[peak_at(size)] - peak);
    for (std::size_t i = 0; i < size; ++i) {
      total[i] = total[i] * old_weight + partial[i] * new_weight;
    }
    total[mass_at(size)] = total[mass_at(size)] * old_weight + partial[mass_at(size)] * new_weight;
    total[peak_at(size)] = peak;
  }
}

void QueryBlock::write(float* totals) const {
  const std::size_t size = layout_.head_size;
  for (std::size_t query = 0; query < count_; ++query) {
    float* total = totals + query * partial_stride(size);
    const float share = 1.0F / total[mass_at(size)];
    for (std::size_t i = 0; i < size; ++i) {
      // In a tile, a query adds a zero for each key that only its neighbours see, and that can
      // turn -0 into +0. Adding one more here does so always.
      total[i] = total[i] * share + 0.0F;
    }
    if (work_->cache->format().rotate) {
      active_kernels().rotate(total, size, total);
    }
    scatter(total, work_->output, token_of(query), head_of(query));
  }
}

void QueryBlock::run_whole() const {
  alignas(64) Buffer queries;
  alignas(64) Buffer partials;
  alignas(64) Buffer totals;
  prepare(queries.data());
  attend(queries.data(), 0, totals.data());
  for (std::size_t span = 1; span < spans(); ++span) {
    attend(queries.data(), span, partials.data());
    merge(span, partials.data(), totals.data());
  }
  write(totals.data());
}

void QueryBlock::run_span(std::span<const Share> shares, std::size_t span) {
  const QueryBlock& first = *shares.front().block;
  alignas(64) Buffer queries;
  std::size_t count = 0;
  for (const Share& share : shares) {
    share.block->prepare(&queries[count * first.layout_.head_size]);
    count += share.block->count_;
  }
  if (shares.size() == 1) {
    first.attend(queries.data(), span, shares.front().partials);
    return;
  }
  alignas(64) Buffer partials;
  SpanWork work = {.count = count, .queries = queries.data(), .partials = partials.data()};
  work.seen.fill(kSpanTokens);
  first.attend(work, span);
  const float* next = partials.data();
  for (const Share& share : shares) {
    std::copy_n(next, share.block->partial_floats(), share.partials);
    next += share.block->partial_floats();
  }
}

bool QueryBlock::shares(const QueryBlock& other, std::size_t span) const {
  if (head_ != other.head_ ||
      std::min(keys_seen(0), other.keys_seen(0)) < (span + 1) * kSpanTokens) {
    return false;
  }
  for (std::size_t page = span * kSpanPages; page < (span + 1) * kSpanPages; ++page) {
    if (row_->page(page) != other.row_->page(page)) {
      return false;
    }
  }
  return true;
}

void QueryBlock::finish(float* partials) const {
  for (std::size_t span = 1; span < spans(); ++span) {
    merge(span, partials + span * partial_floats(), partials);
  }
  write(partials);
}

}  // namespace nextok::kv
