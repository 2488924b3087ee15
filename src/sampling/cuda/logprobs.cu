// Raw logprobs, in one pass over each row.

#include <limits>
#include <numbers>

#include "sampling/cuda/head.cuh"

namespace nextok::sampling::cuda {
namespace {

static_assert(kMaxCudaAlternatives <= kHead);

__device__ void report(const CudaScore& request, const CudaLogprobs& logprobs,
                       const TokenLogprob& alternative) {
  if (threadIdx.x == 0) {
    request.logprobs[blockIdx.y] = logprobs;
  }
  if (threadIdx.x < request.alternatives) {
    request.top[blockIdx.y * request.alternatives + threadIdx.x] = alternative;
  }
}

NEXTOK_KERNEL(kResident) raw_logprobs(const __grid_constant__ ScoreJob job) {
  const Row row(job.store, job.logits);
  summarize(job.store, row, Detail::moment, kLog2E);
  if (!arrives_last(job.store.progress[blockIdx.y].arrivals)) {
    return;
  }

  const Leaders leaders = find_leaders(job.store);
  const auto id = static_cast<unsigned>(job.request.tokens[blockIdx.y]);
  CudaStatus status = leaders.status();
  if (status == CudaStatus::ok && id >= job.store.vocabulary) {
    status = CudaStatus::bad_token;
  }
  TokenLogprob alternative = {.token = -1, .logprob = -double{kInfinity}};
  if (status != CudaStatus::ok) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    report(job.request, {.logprob = kNan, .entropy = kNan, .margin = kNan, .status = status},
           alternative);
    return;
  }

  const float best = score_at(leaders.best);
  const Totals totals = find_totals(job.store, best, Detail::moment, kLog2E);
  const double log_mass = ln(totals.mass);
  const auto depth = [&](float logit) { return double{best} - double{logit}; };
  const auto alternatives = static_cast<unsigned>(job.request.alternatives);
  const Head head = find_head(job.store, row, leaders, Max()(alternatives, 2U));
  if (threadIdx.x < head.size) {
    const Rank rank = head.ranks[threadIdx.x];
    alternative = {.token = token_of(rank), .logprob = 0 - depth(score_of(rank)) - log_mass};
  }
  report(job.request,
         {.logprob = 0 - depth(row.logit(id)) - log_mass,
          .entropy = log_mass - std::numbers::ln2 * totals.moment / totals.mass,
          .margin = head.size > 1 ? depth(score_of(head.ranks[1])) : double{kInfinity},
          .status = CudaStatus::ok},
         alternative);
}

}  // namespace

void load_logprobs() { load_kernel(raw_logprobs); }

void launch_logprobs(CudaStream stream, const ScoreJob& job, unsigned slices) {
  launch(raw_logprobs, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
