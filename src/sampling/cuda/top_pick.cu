// A pick's first kernel. Its blocks read the row once. The last to finish finds the best few
// candidates and runs the filters and the draw on them, with a thread for each. If they do not
// decide the pick, it leaves the row to full_pick.cu.

#include <algorithm>

#include "sampling/cuda/pick.cuh"
#include "sampling/cuda/top.cuh"

namespace nextok::sampling::cuda {
namespace {

constexpr Token kUndecided = -1;

// How far the mass in GroupStats may be from the integer total. Weights above 0 have exponents
// above -31, so the six roundings of the two exponents move one by at most 31 * 6 * 2^-24 = 1.2e-5.
// Both exps, the f32 sums and the truncation of 2^20 weights add under 2e-6.
constexpr double kMassError = 0x1p-15;

// A difference of scores that overflows weighs 0. Far above this temperature, the estimate would
// give it a weight.
constexpr float kMaxEstimateTemperature = 1e6F;

// How many of the best candidates are sure to hold all the survivors; 0 if kMaxTop may not.
__device__ unsigned survivor_limit(const Params& params) {
  if (params.temperature == 0) {
    return 1;
  }
  return params.top_k <= kMaxTop ? params.top_k : 0;
}

// The temperature at which an estimate of the row's mass could decide the pick, or 0 if none could.
__device__ float estimate_temperature(const Params& params) {
  if (survivor_limit(params) != 0 || (params.top_p == 1 && params.gumbel)) {
    return 0;
  }
  const float temperature = params.top_p < 1 ? params.filter_temperature : params.temperature;
  return temperature <= kMaxEstimateTemperature ? temperature : 0;
}

struct MassBounds {
  Mass low;
  Mass high;
};

// Runs min_p, top_p and the draw on the top candidates. The mass of the rest of the row is known
// only within bounds, so an answer that depends on it stands only if both bounds give it.
class TopSampler {
 public:
  __device__ TopSampler(const PickJob& job, const Top& top, bool complete)
      : job_(job),
        params_(sequence_of(job).params),
        top_(top),
        mine_(top.ranks[threadIdx.x < top.size ? threadIdx.x : 0]),
        complete_(complete) {}

  [[nodiscard]] __device__ Token pick() const {
    if (params_.temperature == 0) {
      return token_of(best());
    }
    // One more than the top's size stands for any number of survivors beyond it.
    unsigned kept = complete_ ? top_.size : top_.size + 1;
    if (params_.has_min_p) {
      const float floor = score_floor(score_of(best()), params_.min_p_offset);
      const unsigned above = block_count(threadIdx.x < top_.size && score_of(mine_) >= floor);
      kept = above < top_.size ? above : kept;
    }
    if (params_.top_p < 1) {
      const RunningSum sum = running_sum(top_.size, params_.filter_temperature);
      const MassBounds total =
          complete_ ? MassBounds{sum.total, sum.total} : bound_total(sum, params_.top_k != 0);
      const unsigned fewest = first_reaching(sum, nucleus_mass(params_.top_p, total.low)) + 1;
      const unsigned most = first_reaching(sum, nucleus_mass(params_.top_p, total.high)) + 1;
      if ((fewest != most && fewest < kept) || std::min(fewest, kept) > top_.size) {
        return kUndecided;
      }
      kept = std::min(fewest, kept);
    }
    return params_.gumbel ? draw_gumbel(kept) : draw_cdf(kept);
  }

 private:
  [[nodiscard]] __device__ Rank best() const { return top_.ranks[0]; }

  [[nodiscard]] __device__ RunningSum running_sum(unsigned count, float temperature) const {
    return block_scan(threadIdx.x < count ? mass_of(mine_, best(), temperature) : 0);
  }

  // The place of the first candidate whose sum reaches the target, or the top's size if none does.
  [[nodiscard]] __device__ unsigned first_reaching(const RunningSum& sum, Mass target) const {
    return block_count(threadIdx.x < top_.size && sum.through < target);
  }

  // Bounds the mass of all survivors. If `filtered`, a filter may have dropped any of the rest.
  [[nodiscard]] __device__ MassBounds bound_total(const RunningSum& top, bool filtered) const {
    const Buffers& buffers = job_.buffers;
    const Mass limit = Mass{buffers.vocabulary} << kWeightBits;
    const float temperature = estimate_temperature(params_);
    if (temperature == 0) {
      return {.low = top.total, .high = limit};
    }
    const double mass =
        find_totals(buffers, score_of(best()), Detail::mass, kLog2E / temperature).mass *
        kWeightOfBest;
    const double high = mass * (1 + kMassError);
    return {.low = filtered ? top.total : static_cast<Mass>(mass * (1 - kMassError)),
            .high = high < static_cast<double>(limit) ? static_cast<Mass>(high) : limit};
  }

  [[nodiscard]] __device__ Token draw_cdf(unsigned kept) const {
    const RandomStreams rng = rng_of(job_);
    const RunningSum sum = running_sum(std::min(kept, top_.size), params_.temperature);
    if (kept <= top_.size) {
      return token_of(top_.ranks[first_reaching(sum, draw_target(rng, sum.total))]);
    }
    const MassBounds total = bound_total(sum, params_.top_k != 0 || params_.has_min_p);
    const unsigned earliest = first_reaching(sum, draw_target(rng, total.low));
    const unsigned latest = first_reaching(sum, draw_target(rng, total.high));
    return earliest == latest && latest < top_.size ? token_of(top_.ranks[latest]) : kUndecided;
  }

  [[nodiscard]] __device__ Token draw_gumbel(unsigned kept) const {
    if (kept > top_.size) {
      return kUndecided;
    }
    Perturbed mine = no_candidate();
    if (threadIdx.x < kept) {
      mine = perturb(mine_, best(), params_.temperature, gumbel_uniform(rng_of(job_), mine_));
    }
    return token_of(block_argmax(mine).rank);
  }

  const PickJob& job_;
  const Params& params_;
  Top top_;
  Rank mine_;
  bool complete_;  // No candidate outside the top survives top_k.
};

__device__ CudaStatus status_of(const PickJob& job, const Maxima& maxima) {
  const Sequence& sequence = sequence_of(job);
  if (!sequence.started) {
    return CudaStatus::not_started;
  }
  if (sequence.error != CudaStatus::ok) {
    return sequence.error;
  }
  const bool full = job.request.advance && sequence.size == job.buffers.history;
  return full ? CudaStatus::history_full : maxima.status();
}

NEXTOK_KERNEL(kBlocksPerSm) top_pick(const __grid_constant__ PickJob job) {
  const Params& params = sequence_of(job).params;
  Scratch& scratch = job.buffers.scratch[blockIdx.y];
  const RowReader reader(job);
  if (const float temperature = estimate_temperature(params); temperature == 0) {
    store_group_stats(job.buffers, reader, Detail::max, 0);
  } else {
    store_group_stats(job.buffers, reader, Detail::mass, kLog2E / temperature);
  }
  if (!arrives_last(scratch.arrivals)) {
    return;
  }

  const Maxima maxima = find_maxima(job.buffers);
  if (const CudaStatus status = status_of(job, maxima); status != CudaStatus::ok) {
    finish_pick(job, status, -1);
    return;
  }
  const unsigned limit = survivor_limit(params);
  const Top top = find_top(job.buffers, reader, maxima, limit != 0 ? limit : kMaxTop);
  const Token token = TopSampler(job, top, limit != 0 || top.size < kMaxTop).pick();
  if (token != kUndecided) {
    finish_pick(job, CudaStatus::ok, token);
  } else if (threadIdx.x == 0) {
    scratch.pass = first_pass(Stage::top_k, params, top.ranks[0], last_rank_of(kLowestScore));
    scratch.pass_number = 0;
    scratch.tickets = 0;
  }
}

}  // namespace

void load_top_pick() { load_kernel(top_pick); }

void launch_top_pick(CudaStream stream, const PickJob& job, unsigned slices) {
  launch(top_pick, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
