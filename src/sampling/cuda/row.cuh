#pragma once

// Steps 1 to 4 of the chain: from logits to scores, as they are read.

#include <array>
#include <bit>
#include <cstdint>

#include "nextok/half.h"
#include "sampling/cuda/block.cuh"
#include "sampling/cuda/kernels.h"

namespace nextok::sampling::cuda {

// One lane's part of a group. Past the row's end it holds no candidates.
struct Scores {
  std::array<float, kLaneLogits> values;
  unsigned first_id;
  bool broken;  // A logit was NaN or +inf.
};

struct Range {
  unsigned begin;
  unsigned end;
};

// The groups of one of a row's gridDim.x slices.
__device__ inline Range slice_of(const Store& store, unsigned slice) {
  return {.begin = store.groups() * slice / gridDim.x,
          .end = store.groups() * (slice + 1) / gridDim.x};
}

inline constexpr unsigned kNoGroup = ~0U;

// The row of blockIdx.y.
class Row {
 public:
  // Untouched.
  __device__ Row(const Store& store, const CudaLogits& logits)
      : size_(store.vocabulary), type_(logits.type) {
    const std::size_t width = type_ == LogitType::f32 ? 4 : 2;
    data_ = static_cast<const char*>(logits.data) + blockIdx.y * logits.stride * width;
    aligned_ = reinterpret_cast<std::uintptr_t>(data_) % (kLaneLogits * width) == 0;
  }

  // Masked, biased and penalised.
  __device__ explicit Row(const PickJob& job) : Row(job.store, job.logits) {
    const std::size_t sequence = job.request.first_sequence + blockIdx.y;
    if (job.request.masks != nullptr) {
      mask_ = job.request.masks + blockIdx.y * job.store.words();
    }
    edited_ = job.store.edited_of(sequence);
    edits_ = job.store.edits_of(sequence);
    penalties_ = &job.store.sequences[sequence].rules.penalties;
  }

  [[nodiscard]] __device__ float logit(unsigned id) const { return widened(bits_at(id)); }

  // Shares the range among the warps, and calls visit(scores) for each group_at(index) but
  // kNoGroup.
  template <class GroupAt, class Visit>
  __device__ void read(Range range, GroupAt group_at, Visit visit) const {
    // Several loads are issued before the first is used, to hide the memory's latency.
    constexpr unsigned kAhead = 4;
    for (unsigned first = range.begin + warp(); first < range.end; first += kAhead * kWarps) {
      std::array<unsigned, kAhead> groups = {};
      std::array<Loaded, kAhead> loads = {};
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kAhead; ++i) {
        const unsigned index = first + i * kWarps;
        groups[i] = index < range.end ? group_at(index) : kNoGroup;
      }
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kAhead; ++i) {
        if (groups[i] != kNoGroup) {
          loads[i] = load(first_id_in(groups[i]));
        }
      }
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kAhead; ++i) {
        if (groups[i] != kNoGroup) {
          visit(score(loads[i], first_id_in(groups[i])));
        }
      }
    }
  }

 private:
  struct Loaded {
    uint4 bits;  // Halves are packed in x and y.
    unsigned allowed;
    unsigned edited;
  };

  __device__ static unsigned first_id_in(unsigned group) {
    return group * kGroup + lane() * kLaneLogits;
  }

  [[nodiscard]] __device__ unsigned bits_at(unsigned id) const {
    if (type_ == LogitType::f32) {
      return id < size_ ? __ldg(static_cast<const unsigned*>(data_) + id) : 0xFF800000U;
    }
    const unsigned minus_infinity = type_ == LogitType::f16 ? 0xFC00U : 0xFF80U;
    return id < size_ ? __ldg(static_cast<const std::uint16_t*>(data_) + id) : minus_infinity;
  }

  [[nodiscard]] __device__ float widened(unsigned bits) const {
    const auto half = static_cast<std::uint16_t>(bits);
    if (type_ == LogitType::f32) {
      return std::bit_cast<float>(bits);
    }
    return type_ == LogitType::f16 ? widen(Float16{half}) : widen(BFloat16{half});
  }

  [[nodiscard]] __device__ uint4 load_bits(unsigned id) const {
    const bool whole = aligned_ && id + kLaneLogits <= size_;
    if (type_ == LogitType::f32) {
      return whole ? __ldg(static_cast<const uint4*>(data_) + id / kLaneLogits)
                   : uint4{bits_at(id), bits_at(id + 1), bits_at(id + 2), bits_at(id + 3)};
    }
    const uint2 pairs = whole ? __ldg(static_cast<const uint2*>(data_) + id / kLaneLogits)
                              : uint2{bits_at(id) | bits_at(id + 1) << 16U,
                                      bits_at(id + 2) | bits_at(id + 3) << 16U};
    return {pairs.x, pairs.y, 0, 0};
  }

  [[nodiscard]] __device__ Loaded load(unsigned id) const {
    return {.bits = load_bits(id),
            .allowed = mask_ != nullptr && id < size_ ? mask_[id / 32] : ~0U,
            .edited = edited_ != nullptr && id < size_ ? edited_[id / 32] : 0U};
  }

  [[nodiscard]] __device__ std::array<float, kLaneLogits> unpack(const uint4& bits) const {
    if (type_ == LogitType::f32) {
      return {widened(bits.x), widened(bits.y), widened(bits.z), widened(bits.w)};
    }
    return {widened(bits.x), widened(bits.x >> 16U), widened(bits.y), widened(bits.y >> 16U)};
  }

  [[nodiscard]] __device__ float edit(float score, unsigned id) const {
    const Edit change = edits_[id];
    if (score == kNoCandidate || change.bias == kNoCandidate) {
      return kNoCandidate;
    }
    return penalize(saturate(score + change.bias), *penalties_, change.repeats > 0, change.uses);
  }

  [[nodiscard]] __device__ Scores score(const Loaded& loaded, unsigned id) const {
    Scores scores = {.values = unpack(loaded.bits), .first_id = id, .broken = false};
    NEXTOK_UNROLL
    for (const float value : scores.values) {
      scores.broken |= !(value < kInfinity);
    }
    constexpr unsigned kLaneBits = (1U << kLaneLogits) - 1;
    const unsigned masked = ~loaded.allowed >> id % 32 & kLaneBits;
    const unsigned edited = loaded.edited >> id % 32 & kLaneBits;
    if ((masked | edited) != 0) {
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kLaneLogits; ++i) {
        if ((masked >> i & 1U) != 0) {
          scores.values[i] = kNoCandidate;
        } else if ((edited >> i & 1U) != 0) {
          scores.values[i] = edit(scores.values[i], id + i);
        }
      }
    }
    return scores;
  }

  const void* data_;
  const std::uint32_t* mask_ = nullptr;
  const unsigned* edited_ = nullptr;
  const Edit* edits_ = nullptr;
  const Penalties* penalties_ = nullptr;
  unsigned size_;
  LogitType type_;
  bool aligned_;
};

// Calls visit(rank) for each of a lane's candidates that ranks at `floor` or better.
template <class Visit>
__device__ void for_each_from(Rank floor, const Scores& scores, Visit visit) {
  NEXTOK_UNROLL
  for (unsigned i = 0; i < kLaneLogits; ++i) {
    if (const Rank rank = rank_of(scores.values[i], scores.first_id + i); rank >= floor) {
      visit(rank);
    }
  }
}

}  // namespace nextok::sampling::cuda
