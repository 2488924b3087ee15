#include "kv/attention/query_block.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/exact_math.h"
#include "kv/storage/codec.h"

namespace nextok::kv {

std::size_t QueryBlock::limit(std::size_t head_size) {
  return std::min(kMaxBlockQueries, std::tuple_size_v<Buffer> / partial_stride(head_size));
}

QueryBlock::QueryBlock(const Queries& work, const Row& row, std::size_t head, std::size_t first,
                       std::size_t count)
    : work_(&work),
      row_(&row),
      layout_(work.cache->format()),
      group_size_(work.queries.shape.heads / work.cache->format().heads),
      head_(head),
      first_(first),
      count_(count) {}

std::size_t QueryBlock::token_of(std::size_t query) const { return (first_ + query) / group_size_; }

std::size_t QueryBlock::head_of(std::size_t query) const {
  return head_ * group_size_ + (first_ + query) % group_size_;
}

std::size_t QueryBlock::keys_end(std::size_t query) const {
  return row_->length() - work_->queries.shape.tokens + token_of(query) + 1;
}

std::size_t QueryBlock::first_key(std::size_t query) const {
  return window_start(work_->cache->format(), keys_end(query) - 1);
}

std::pair<std::size_t, std::size_t> QueryBlock::queries_in(std::size_t span) const {
  std::size_t first = 0;
  while (keys_end(first) <= span * kSpanTokens) {
    ++first;
  }
  std::size_t end = count_;
  while (first_key(end - 1) >= (span + 1) * kSpanTokens) {
    --end;
  }
  return {first, end};
}

std::size_t QueryBlock::spans() const {
  return divide_up(keys_end(count_ - 1), kSpanTokens) - first_span();
}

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
  const auto [first, end] = queries_in(span);
  const std::size_t size = layout_.head_size;
  const std::size_t start = span * kSpanTokens;
  SpanWork work;
  work.count = end - first;
  work.queries = queries + first * size;
  work.partials = partials + first * partial_stride(size);
  for (std::size_t i = 0; i < work.count; ++i) {
    work.hidden[i] = std::max(first_key(first + i), start) - start;
    work.seen[i] = std::min(keys_end(first + i) - start, kSpanTokens);
  }
  // A query whose window begins in a later span gets a result of no weight, for merge() to add to.
  for (std::size_t query = end; query < count_; ++query) {
    float* partial = partials + query * partial_stride(size);
    std::fill_n(partial, partial_stride(size), 0.0F);
    partial[max_score_at(size)] = std::numeric_limits<float>::lowest();
  }
  attend(work, span);
}

// Fills in where the keys are.
void QueryBlock::attend(SpanWork& work, std::size_t span) const {
  work.layout = &layout_;
  for (std::size_t i = 0; i < work.keys.size(); ++i) {
    const std::size_t page =
        std::clamp(span * kSpanPages + i, row_->first_page(), row_->pages() - 1);
    work.keys[i] = row_->page(page) + layout_.block(head_, Part::keys);
  }
  active_kernels().attend[static_cast<std::size_t>(layout_.type)](work);
}

// `totals` begin as the partial results of the first span.
void QueryBlock::merge(std::size_t span, const float* partials, float* totals) const {
  const std::size_t size = layout_.head_size;
  const std::size_t stride = partial_stride(size);
  const auto [first, end] = queries_in(span);
  for (std::size_t query = first; query < end; ++query) {
    const float* partial = partials + query * stride;
    float* total = totals + query * stride;
    const float max_score = std::max(total[max_score_at(size)], partial[max_score_at(size)]);
    const float old_weight = base::exp2(total[max_score_at(size)] - max_score);
    const float new_weight = base::exp2(partial[max_score_at(size)] - max_score);
    for (std::size_t i = 0; i < size; ++i) {
      total[i] = total[i] * old_weight + partial[i] * new_weight;
    }
    total[weight_sum_at(size)] =
        total[weight_sum_at(size)] * old_weight + partial[weight_sum_at(size)] * new_weight;
    total[max_score_at(size)] = max_score;
  }
}

void QueryBlock::write(float* totals) const {
  const std::size_t size = layout_.head_size;
  for (std::size_t query = 0; query < count_; ++query) {
    float* total = totals + query * partial_stride(size);
    const float inverse = 1.0F / total[weight_sum_at(size)];
    for (std::size_t i = 0; i < size; ++i) {
      // In a tile, a query adds a zero for each key that only its neighbours see, and that can
      // turn -0 into +0. Adding a zero here always does that, so the result does not depend on the
      // tile.
      total[i] = total[i] * inverse + 0.0F;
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
  const std::size_t first = first_span();
  attend(queries.data(), first, totals.data());
  for (std::size_t span = first + 1; span < first + spans(); ++span) {
    attend(queries.data(), span, partials.data());
    merge(span, partials.data(), totals.data());
  }
  write(totals.data());
}

void QueryBlock::run_span(std::span<const SpanOutput> outputs, std::size_t span) {
  const QueryBlock& first = *outputs.front().block;
  alignas(64) Buffer queries;
  std::size_t count = 0;
  for (const SpanOutput& output : outputs) {
    output.block->prepare(&queries[count * first.layout_.head_size]);
    count += output.block->count_;
  }
  if (outputs.size() == 1) {
    first.attend(queries.data(), span, outputs.front().partials);
    return;
  }
  alignas(64) Buffer partials;
  SpanWork work = {.count = count, .queries = queries.data(), .partials = partials.data()};
  work.seen.fill(kSpanTokens);
  first.attend(work, span);
  const float* next = partials.data();
  for (const SpanOutput& output : outputs) {
    std::copy_n(next, output.block->partial_floats(), output.partials);
    next += output.block->partial_floats();
  }
}

bool QueryBlock::shares(const QueryBlock& other, std::size_t span) const {
  if (head_ != other.head_ ||
      std::max(first_key(count_ - 1), other.first_key(other.count_ - 1)) > span * kSpanTokens ||
      std::min(keys_end(0), other.keys_end(0)) < (span + 1) * kSpanTokens) {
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
  for (std::size_t index = 1; index < spans(); ++index) {
    merge(first_span() + index, partials + index * partial_floats(), partials);
  }
  write(partials);
}

}  // namespace nextok::kv
