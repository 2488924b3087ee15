#pragma once

// Reads a row of logits as scores, applying the mask, the biases and the penalties on the way.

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
__device__ inline Range slice_of(const Buffers& buffers, unsigned slice) {
  return {.begin = buffers.groups() * slice / gridDim.x,
          .end = buffers.groups() * (slice + 1) / gridDim.x};
}

inline constexpr unsigned kNoGroup = ~0U;

// Reads the row of blockIdx.y.
class RowReader {
 public:
  // Reads the logits as they are.
  __device__ RowReader(const Buffers& buffers, const CudaLogits& logits)
      : size_(buffers.vocabulary), type_(logits.type) {
    const std::size_t width = type_ == LogitType::f32 ? 4 : 2;
    data_ = static_cast<const char*>(logits.data) + blockIdx.y * logits.stride * width;
    aligned_ = reinterpret_cast<std::uintptr_t>(data_) % (kLaneLogits * width) == 0;
  }

  // Reads them masked, biased and penalised.
  __device__ explicit RowReader(const PickJob& job) : RowReader(job.buffers, job.logits) {
    const std::size_t sequence = job.request.first_sequence + blockIdx.y;
    if (job.request.masks != nullptr) {
      mask_ = job.request.masks + blockIdx.y * job.buffers.words();
    }
    adjusted_ = job.buffers.adjusted_of(sequence);
    adjustments_ = job.buffers.adjustments_of(sequence);
    penalties_ = &job.buffers.sequences[sequence].params.penalties;
  }

  [[nodiscard]] __device__ float logit(unsigned id) const { return to_float(bits_at(id)); }

  // Shares the range among the warps, and calls visit(scores) for each group_at(index) that is not
  // kNoGroup.
  template <class GroupAt, class Visit>
  __device__ void read(Range range, GroupAt group_at, Visit visit) const {
    // Several loads are issued before the first is used, to hide the memory's latency.
    constexpr unsigned kLoadsInFlight = 4;
    for (unsigned first = range.begin + warp(); first < range.end;
         first += kLoadsInFlight * kWarps) {
      std::array<unsigned, kLoadsInFlight> groups = {};
      std::array<Loaded, kLoadsInFlight> loads = {};
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kLoadsInFlight; ++i) {
        const unsigned index = first + i * kWarps;
        groups[i] = index < range.end ? group_at(index) : kNoGroup;
      }
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kLoadsInFlight; ++i) {
        if (groups[i] != kNoGroup) {
          loads[i] = load(first_id_in(groups[i]));
        }
      }
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kLoadsInFlight; ++i) {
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
    unsigned adjusted;
  };

  __device__ static unsigned first_id_in(unsigned group) {
    return group * kGroupLogits + lane() * kLaneLogits;
  }

  [[nodiscard]] __device__ unsigned bits_at(unsigned id) const {
    if (type_ == LogitType::f32) {
      return id < size_ ? __ldg(static_cast<const unsigned*>(data_) + id) : 0xFF800000U;
    }
    const unsigned minus_infinity = type_ == LogitType::f16 ? 0xFC00U : 0xFF80U;
    return id < size_ ? __ldg(static_cast<const std::uint16_t*>(data_) + id) : minus_infinity;
  }

  [[nodiscard]] __device__ float to_float(unsigned bits) const {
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
            .adjusted = adjusted_ != nullptr && id < size_ ? adjusted_[id / 32] : 0U};
  }

  [[nodiscard]] __device__ std::array<float, kLaneLogits> unpack(const uint4& bits) const {
    if (type_ == LogitType::f32) {
      return {to_float(bits.x), to_float(bits.y), to_float(bits.z), to_float(bits.w)};
    }
    return {to_float(bits.x), to_float(bits.x >> 16U), to_float(bits.y), to_float(bits.y >> 16U)};
  }

  [[nodiscard]] __device__ float adjust(float score, unsigned id) const {
    const Adjustment change = adjustments_[id];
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
    const unsigned adjusted = loaded.adjusted >> id % 32 & kLaneBits;
    if ((masked | adjusted) != 0) {
      NEXTOK_UNROLL
      for (unsigned i = 0; i < kLaneLogits; ++i) {
        if ((masked >> i & 1U) != 0) {
          scores.values[i] = kNoCandidate;
        } else if ((adjusted >> i & 1U) != 0) {
          scores.values[i] = adjust(scores.values[i], id + i);
        }
      }
    }
    return scores;
  }

  const void* data_;
  const std::uint32_t* mask_ = nullptr;
  const unsigned* adjusted_ = nullptr;
  const Adjustment* adjustments_ = nullptr;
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
