// Attention over one span of keys. Affine codes are multiplied as they are, and their scales and
// biases applied to the sums: q . (s c + b) = s (q . c) + b sum(q).
// Every target gives the bits of kv/attention/reference.h.

#if defined(NEXTOK_KV_SIMD_ATTEND_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_KV_SIMD_ATTEND_INL_H
#undef NEXTOK_KV_SIMD_ATTEND_INL_H
#else
#define NEXTOK_KV_SIMD_ATTEND_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "kv/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

struct Scratch {
  alignas(64) float scores[kMaxBlockQueries][kSpanTokens];  // Later overwritten by the weights.
  float query_sums[kMaxBlockQueries][kMaxGroups];
};

// A tile's queries and a page: the step of both multiplications.
struct Step {
  std::size_t query;
  std::size_t first_key;  // In the span.
  std::size_t keys;       // How many in this page the tile's last query sees.
  PrefetchedBlock stream;
};

// Loads the scales or the biases of consecutive keys.
HWY_INLINE Vector load_grid(const Step& step, std::size_t offset, std::size_t key) {
  return load_units<Type::f16>(step.stream.block + offset + key * sizeof(Float16));
}

// Turns the scores from `hidden` to `seen` into unnormalised softmax weights, and clears the rest
// up to `end`.
inline void softmax_weights(float* scores, std::size_t hidden, std::size_t seen, std::size_t end,
                            float& max_score, float& mass) {
  std::fill(scores, scores + hidden, -std::numeric_limits<float>::infinity());
  const std::size_t padded = round_up(seen, kMaxTileColumns);
  std::fill(scores + seen, scores + padded, -std::numeric_limits<float>::infinity());
  std::fill(scores + padded, scores + end, 0.0F);
  Vector even = hn::Load(kTag, scores);
  Vector odd = even;
  for (std::size_t i = 0; i < padded; i += 2 * kLanes) {
    even = hn::Max(even, hn::Load(kTag, scores + i));
    odd = hn::Max(odd, hn::Load(kTag, scores + i + kLanes));
  }
  const Vector highest = hn::MaxOfLanes(kTag, hn::Max(even, odd));
  for (std::size_t i = 0; i < padded; i += kLanes) {
    hn::Store(exact::exp2(hn::Sub(hn::Load(kTag, scores + i), highest)), kTag, scores + i);
  }
  max_score = hn::GetLane(highest);
  mass = exact::sum(scores, padded);
}

// Adds one group's share to a tile of scores.
template <Type kType, std::size_t kRows>
HWY_INLINE void score_group(const SpanWork& work, Step& step, std::size_t key, std::size_t group,
                            Scratch& scratch) {
  const Layout& layout = *work.layout;
  const float* queries = work.queries + step.query * layout.head_size;
  Tile<kRows> tile;
  tile.clear();
  for (std::size_t run = group * layout.group; run < (group + 1) * layout.group; run += kRun) {
    if constexpr (kType == Type::affine8) {
      tile.template add<kType>(queries + run, layout.head_size, step.stream,
                               run * kPageTokens + key, kPageTokens, kRun);
    } else {
      const std::size_t byte = run / 2 * kPageTokens + key;
      tile.template add<kType, Nibbles::low>(queries + run, layout.head_size, step.stream, byte,
                                             kPageTokens, kRunBytes);
      tile.template add<kType, Nibbles::high>(queries + run + kRunBytes, layout.head_size,
                                              step.stream, byte, kPageTokens, kRunBytes);
    }
  }
  alignas(64) float dots[kRows][kTileColumns];
  tile.store(dots[0], kTileColumns);
  for (std::size_t column = 0; column < kTileColumns; column += kLanes) {
    const Vector scale = load_grid(step, layout.scales(group), key + column);
    const Vector bias = load_grid(step, layout.biases(group), key + column);
    for (std::size_t row = 0; row < kRows; ++row) {
      float* scores = &scratch.scores[step.query + row][step.first_key + key + column];
      Vector score = group == 0 ? hn::Zero(kTag) : hn::Load(kTag, scores);
      score = exact::fma(hn::Set(kTag, scratch.query_sums[step.query + row][group]), bias, score);
      hn::Store(exact::fma(hn::Load(kTag, &dots[row][column]), scale, score), kTag, scores);
    }
  }
}

template <Type kType, std::size_t kRows>
HWY_NOINLINE void score(const SpanWork& work, Step& step, Scratch& scratch) {
  const Layout& layout = *work.layout;
  for (std::size_t key = 0; key < step.keys; key += kTileColumns) {
    if constexpr (is_affine(kType)) {
      for (std::size_t group = 0; group < layout.groups; ++group) {
        score_group<kType, kRows>(work, step, key, group, scratch);
      }
    } else {
      Tile<kRows> tile;
      tile.clear();
      tile.template add<kType>(work.queries + step.query * layout.head_size, layout.head_size,
                               step.stream, key * unit_bytes(kType),
                               kPageTokens * unit_bytes(kType), layout.head_size);
      tile.store(&scratch.scores[step.query][step.first_key + key], kSpanTokens);
    }
  }
}

// Adds a page's values, times their weights, to the sums of the channels from `first` to `end`.
template <Type kType, std::size_t kRows>
HWY_INLINE void add_value_channels(const SpanWork& work, Step& step, const float* weights,
                                   std::size_t weight_stride, std::size_t first, std::size_t end) {
  const std::size_t line = work.layout->code_bytes;
  const std::size_t stride = partial_stride(work.layout->head_size);
  for (std::size_t channel = first; channel < end; channel += kTileColumns) {
    float* sums = work.partials + step.query * stride + channel;
    Tile<kRows> tile;
    tile.load(sums, stride);
    const std::size_t byte = kType == Type::affine4
                                 ? channel / kRun * kRunBytes + channel % kRunBytes
                                 : channel * unit_bytes(kType);
    if constexpr (kType != Type::affine4) {
      tile.template add<kType>(weights, weight_stride, step.stream, byte, line, step.keys);
    } else if constexpr (kTileColumns == kRun) {
      tile.template add<kType, Nibbles::both>(weights, weight_stride, step.stream, byte, line,
                                              step.keys);
    } else if (channel % kRun < kRunBytes) {
      tile.template add<kType, Nibbles::low>(weights, weight_stride, step.stream, byte, line,
                                             step.keys);
    } else {
      tile.template add<kType, Nibbles::high>(weights, weight_stride, step.stream, byte, line,
                                              step.keys);
    }
    tile.store(sums, stride);
  }
}

template <Type kType, std::size_t kRows>
HWY_NOINLINE void add_values(const SpanWork& work, Step& step, const Scratch& scratch) {
  const Layout& layout = *work.layout;
  if constexpr (!is_affine(kType)) {
    add_value_channels<kType, kRows>(work, step, &scratch.scores[step.query][step.first_key],
                                     kSpanTokens, 0, layout.head_size);
  } else {
    for (std::size_t group = 0; group < layout.groups; ++group) {
      const std::size_t first = group * layout.group;
      const std::size_t end = first + layout.group;
      alignas(64) float scaled[kRows][kPageTokens];
      for (std::size_t row = 0; row < kRows; ++row) {
        const float* weights = &scratch.scores[step.query + row][step.first_key];
        alignas(64) float biases[kPageTokens];
        for (std::size_t key = 0; key < kPageTokens; key += kLanes) {
          const Vector weight = hn::Load(kTag, weights + key);
          hn::Store(hn::Mul(weight, load_grid(step, layout.biases(group), key)), kTag,
                    biases + key);
          hn::Store(hn::Mul(weight, load_grid(step, layout.scales(group), key)), kTag,
                    &scaled[row][key]);
        }
        const Vector bias = hn::Set(kTag, exact::sum(biases, kPageTokens));
        float* sums = work.partials + (step.query + row) * partial_stride(layout.head_size);
        for (std::size_t channel = first; channel < end; channel += kLanes) {
          hn::StoreU(hn::Add(hn::LoadU(kTag, sums + channel), bias), kTag, sums + channel);
        }
      }
      add_value_channels<kType, kRows>(work, step, scaled[0], kPageTokens, first, end);
    }
  }
}

template <Type kType, Part kPart, std::size_t kRows = kTileRows>
HWY_INLINE void run_step(std::size_t rows, const SpanWork& work, Step& step, Scratch& scratch) {
  if (rows == kRows) {
    if constexpr (kPart == Part::keys) {
      score<kType, kRows>(work, step, scratch);
    } else {
      add_values<kType, kRows>(work, step, scratch);
    }
  } else if constexpr (kRows > 1) {
    run_step<kType, kPart, kRows - 1>(rows, work, step, scratch);
  }
}

// Runs every tile of queries over one stored block before the next, while it is in the L1 cache.
template <Type kType, Part kPart>
void multiply(const SpanWork& work, std::size_t pages, Scratch& scratch) {
  const Layout& layout = *work.layout;
  const std::size_t offset = layout.block(0, kPart);
  const std::size_t first_page = work.hidden[0] / kPageTokens;
  // After the last key block comes the first value block, and after the last of those, a new span.
  const std::byte* after = kPart == Part::keys
                               ? work.keys[first_page] + layout.block(0, Part::values)
                               : work.keys[pages];
  for (std::size_t page = first_page; page < pages; ++page) {
    const PrefetchedBlock stream = {work.keys[page] + offset,
                                    page + 1 < pages ? work.keys[page + 1] + offset : after,
                                    layout.block_bytes};
    for (std::size_t byte = layout.scales(0); byte < layout.block_bytes; byte += 64) {
      hwy::Prefetch(stream.next + byte);
    }
    const std::size_t first_key = page * kPageTokens;
    for (std::size_t query = 0; query < work.count;) {
      // Tiles of even height: two of 2 rows beat one of 3 and one of 1.
      const std::size_t left = work.count - query;
      const std::size_t rows = left == kTileRows + 1 ? left / 2 : std::min(left, kTileRows);
      if (const std::size_t seen = work.seen[query + rows - 1]; seen > first_key) {
        Step step = {query, first_key, std::min(seen - first_key, kPageTokens), stream};
        run_step<kType, kPart>(rows, work, step, scratch);
      }
      query += rows;
    }
  }
}

template <Type kType>
void attend_span(const SpanWork& work) {
  const Layout& layout = *work.layout;
  const std::size_t size = layout.head_size;
  const std::size_t pages = divide_up(work.seen[work.count - 1], kPageTokens);
  Scratch scratch;
  for (std::size_t query = 0; query < work.count; ++query) {
    for (std::size_t group = 0; group < layout.groups; ++group) {
      const float* channels = work.queries + query * size + group * layout.group;
      scratch.query_sums[query][group] = exact::sum(channels, layout.group);
    }
  }
  multiply<kType, Part::keys>(work, pages, scratch);
  for (std::size_t query = 0; query < work.count; ++query) {
    float* partial = work.partials + query * partial_stride(size);
    std::fill_n(partial, max_score_at(size), 0.0F);
    softmax_weights(scratch.scores[query], work.hidden[query], work.seen[query],
                    pages * kPageTokens, partial[max_score_at(size)], partial[weight_sum_at(size)]);
  }
  multiply<kType, Part::values>(work, pages, scratch);
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
