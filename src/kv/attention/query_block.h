#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "kv/simd/kernels.h"
#include "kv/storage/row.h"
#include "nextok/kv/attention.h"

namespace nextok::kv {

// The queries that read one cache head are numbered by token, then by query head, and a block is a
// consecutive range of them. A block's queries share each load of a key or a value.
class QueryBlock {
 public:
  // How many queries a block may have.
  static std::size_t limit(std::size_t head_size);

  QueryBlock(const Queries& work, const Row& row, std::size_t head, std::size_t first,
             std::size_t count);

  // The first span that the first query sees, and how many there are from it to the last query's.
  [[nodiscard]] std::size_t first_span() const { return first_key(0) / kSpanTokens; }
  [[nodiscard]] std::size_t spans() const;
  // The size of the partial results of one span.
  [[nodiscard]] std::size_t partial_floats() const;

  // Attends to every span and writes the output.
  void run_whole() const;

  // The same bits in steps, for several threads: call run_span() for each span, and then finish()
  // with the partial results of all spans, in order. Blocks for which shares() is true can go into
  // one run_span() call, with at most limit() queries in all.
  struct SpanOutput {
    const QueryBlock* block;
    float* partials;
  };
  static void run_span(std::span<const SpanOutput> outputs, std::size_t span);
  void finish(float* partials) const;

  // Whether every query of both sees all of the span, in the very same pages, as forks do.
  [[nodiscard]] bool shares(const QueryBlock& other, std::size_t span) const;
  [[nodiscard]] std::size_t size() const { return count_; }

 private:
  // Room for a block's queries or partial results. See limit().
  using Buffer = std::array<float, kMaxBlockQueries * partial_stride(256)>;

  [[nodiscard]] std::size_t token_of(std::size_t query) const;
  [[nodiscard]] std::size_t head_of(std::size_t query) const;
  // A query sees the positions from first_key() up to keys_end().
  [[nodiscard]] std::size_t first_key(std::size_t query) const;
  [[nodiscard]] std::size_t keys_end(std::size_t query) const;
  // The first query that sees any of a span, and the one after the last.
  [[nodiscard]] std::pair<std::size_t, std::size_t> queries_in(std::size_t span) const;

  void prepare(float* queries) const;
  void attend(const float* queries, std::size_t span, float* partials) const;
  void attend(SpanWork& work, std::size_t span) const;
  void merge(std::size_t span, const float* partials, float* totals) const;
  void write(float* totals) const;

  const Queries* work_;
  const Row* row_;
  Layout layout_;
  std::size_t group_size_;  // Query heads for each cache head, as in grouped-query attention.
  std::size_t head_;
  std::size_t first_;
  std::size_t count_;
};

}  // namespace nextok::kv
