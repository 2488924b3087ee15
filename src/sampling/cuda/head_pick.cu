// A pick's first kernel. Its blocks read the row once; the last to finish finds the best few
// candidates and, a thread for each, runs the rest of the chain on them.

#include <algorithm>

#include "sampling/cuda/head.cuh"
#include "sampling/cuda/pick.cuh"

namespace nextok::sampling::cuda {
namespace {

constexpr Token kUnsettled = -1;

// How far the summaries' mass may be from the integer total. Weights above 0 have exponents above
// -31, so the six roundings of the two exponents move one by at most 31 * 6 * 2^-24 = 1.2e-5. Both
// exps, the f32 sums and the truncation of 2^20 weights add under 2e-6.
constexpr double kMassError = 0x1p-15;
// Far above this, a difference that overflows, and so weighs 0, would have a rough weight.
constexpr float kHottestRough = 1e6F;

// How many of the best candidates hold all the survivors; 0 if the head may not.
__device__ unsigned survivor_limit(const Rules& rules) {
  if (rules.temperature == 0) {
    return 1;
  }
  return rules.top_k <= kHead ? rules.top_k : 0;
}

// The temperature at which the whole row's mass could settle the pick, or 0.
__device__ float rough_temperature(const Rules& rules) {
  if (survivor_limit(rules) != 0 || (rules.top_p == 1 && rules.gumbel)) {
    return 0;
  }
  const float temperature = rules.top_p < 1 ? rules.filter_temperature : rules.temperature;
  return temperature <= kHottestRough ? temperature : 0;
}

// Encloses an integer sum of weights.
struct Bounds {
  Mass low;
  Mass high;
};

// Steps 6 to 10. Wherever the candidates after the head count, their mass is known within bounds,
// and an answer stands only if both ends give it.
class HeadChain {
 public:
  __device__ HeadChain(const PickJob& job, const Head& head, bool whole)
      : job_(job),
        rules_(sequence_of(job).rules),
        head_(head),
        mine_(head.ranks[threadIdx.x < head.size ? threadIdx.x : 0]),
        whole_(whole) {}

  [[nodiscard]] __device__ Token pick() const {
    if (rules_.temperature == 0) {
      return token_of(best());
    }
    // One more than the head's size stands for any number of survivors beyond it.
    unsigned kept = whole_ ? head_.size : head_.size + 1;
    if (rules_.has_min_p) {
      const float floor = score_floor(score_of(best()), rules_.min_p_offset);
      const unsigned above = block_count(threadIdx.x < head_.size && score_of(mine_) >= floor);
      kept = above < head_.size ? above : kept;
    }
    if (rules_.top_p < 1) {
      const RunningSum sum = weigh(head_.size, rules_.filter_temperature);
      const Bounds total = whole_ ? Bounds{sum.total, sum.total} : enclose(sum, rules_.top_k != 0);
      const unsigned fewest = first_reaching(sum, nucleus_mass(rules_.top_p, total.low)) + 1;
      const unsigned most = first_reaching(sum, nucleus_mass(rules_.top_p, total.high)) + 1;
      if ((fewest != most && fewest < kept) || std::min(fewest, kept) > head_.size) {
        return kUnsettled;
      }
      kept = std::min(fewest, kept);
    }
    return rules_.gumbel ? draw_gumbel(kept) : draw_cdf(kept);
  }

 private:
  [[nodiscard]] __device__ Rank best() const { return head_.ranks[0]; }

  [[nodiscard]] __device__ RunningSum weigh(unsigned count, float temperature) const {
    return block_scan(threadIdx.x < count ? mass_of(mine_, best(), temperature) : 0);
  }

  // The head's size if none does.
  [[nodiscard]] __device__ unsigned first_reaching(const RunningSum& sum, Mass target) const {
    return block_count(threadIdx.x < head_.size && sum.through < target);
  }

  // The mass of the head and the candidates after it, or of just some of those if `filtered`.
  [[nodiscard]] __device__ Bounds enclose(const RunningSum& head, bool filtered) const {
    const Mass most = Mass{job_.store.vocabulary} << kWeightBits;
    const float temperature = rough_temperature(rules_);
    if (temperature == 0) {
      return {.low = head.total, .high = most};
    }
    const double mass =
        find_totals(job_.store, score_of(best()), Detail::mass, kLog2E / temperature).mass *
        kWeightOfBest;
    const double high = mass * (1 + kMassError);
    return {.low = filtered ? head.total : static_cast<Mass>(mass * (1 - kMassError)),
            .high = high < static_cast<double>(most) ? static_cast<Mass>(high) : most};
  }

  [[nodiscard]] __device__ Token draw_cdf(unsigned kept) const {
    const RandomStreams rng = rng_of(job_);
    const RunningSum sum = weigh(std::min(kept, head_.size), rules_.temperature);
    if (kept <= head_.size) {
      return token_of(head_.ranks[first_reaching(sum, draw_target(rng, sum.total))]);
    }
    const Bounds total = enclose(sum, rules_.top_k != 0 || rules_.has_min_p);
    const unsigned earliest = first_reaching(sum, draw_target(rng, total.low));
    const unsigned latest = first_reaching(sum, draw_target(rng, total.high));
    return earliest == latest && latest < head_.size ? token_of(head_.ranks[latest]) : kUnsettled;
  }

  [[nodiscard]] __device__ Token draw_gumbel(unsigned kept) const {
    if (kept > head_.size) {
      return kUnsettled;
    }
    Contender mine = no_contender();
    if (threadIdx.x < kept) {
      mine = contender_of(mine_, best(), rules_.temperature, gumbel_uniform(rng_of(job_), mine_));
    }
    return token_of(block_winner(mine).rank);
  }

  const PickJob& job_;
  const Rules& rules_;
  Head head_;
  Rank mine_;
  bool whole_;  // top_k leaves nothing after the head.
};

__device__ CudaStatus status_of(const PickJob& job, const Leaders& leaders) {
  const Sequence& sequence = sequence_of(job);
  if (!sequence.started) {
    return CudaStatus::not_started;
  }
  if (sequence.fault != CudaStatus::ok) {
    return sequence.fault;
  }
  const bool full = job.request.advance && sequence.size == job.store.history;
  return full ? CudaStatus::history_full : leaders.status();
}

NEXTOK_KERNEL(kResident) head_pick(const __grid_constant__ PickJob job) {
  const Rules& rules = sequence_of(job).rules;
  Progress& progress = job.store.progress[blockIdx.y];
  const Row row(job);
  if (const float temperature = rough_temperature(rules); temperature == 0) {
    summarize(job.store, row, Detail::best, 0);
  } else {
    summarize(job.store, row, Detail::mass, kLog2E / temperature);
  }
  if (!arrives_last(progress.arrivals)) {
    return;
  }

  const Leaders leaders = find_leaders(job.store);
  if (const CudaStatus status = status_of(job, leaders); status != CudaStatus::ok) {
    deliver(job, status, -1);
    return;
  }
  const unsigned limit = survivor_limit(rules);
  const Head head = find_head(job.store, row, leaders, limit != 0 ? limit : kHead);
  const Token token = HeadChain(job, head, limit != 0 || head.size < kHead).pick();
  if (token != kUnsettled) {
    deliver(job, CudaStatus::ok, token);
  } else if (threadIdx.x == 0) {
    progress.plan = plan_from(Goal::top_k, rules, head.ranks[0], last_rank_of(kLowestScore));
    progress.tickets = 0;
    progress.pass = 0;
  }
}

}  // namespace

void load_head_pick() { load_kernel(head_pick); }

void launch_head_pick(CudaStream stream, const PickJob& job, unsigned slices) {
  launch(head_pick, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
