// Raw logprobs, in one pass over each row.

#include <limits>
#include <numbers>

#include "sampling/cuda/top.cuh"

namespace nextok::sampling::cuda {
namespace {

static_assert(kMaxCudaAlternatives <= kMaxTop);

__device__ void write_result(const CudaScore& request, const CudaLogprobs& logprobs,
                             const TokenLogprob& alternative) {
  if (threadIdx.x == 0) {
    request.logprobs[blockIdx.y] = logprobs;
  }
  if (threadIdx.x < request.alternatives) {
    request.top[blockIdx.y * request.alternatives + threadIdx.x] = alternative;
  }
}

NEXTOK_KERNEL(kBlocksPerSm) raw_logprobs(const __grid_constant__ ScoreJob job) {
  const RowReader reader(job.buffers, job.logits);
  store_group_stats(job.buffers, reader, Detail::moment, kLog2E);
  if (!arrives_last(job.buffers.scratch[blockIdx.y].arrivals)) {
    return;
  }

  const Maxima maxima = find_maxima(job.buffers);
  const auto id = static_cast<unsigned>(job.request.tokens[blockIdx.y]);
  CudaStatus status = maxima.status();
  if (status == CudaStatus::ok && id >= job.buffers.vocabulary) {
    status = CudaStatus::bad_token;
  }
  TokenLogprob alternative = {.token = -1, .logprob = -double{kInfinity}};
  if (status != CudaStatus::ok) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    write_result(job.request, {.logprob = kNan, .entropy = kNan, .margin = kNan, .status = status},
                 alternative);
    return;
  }

  const float best = score_at(maxima.row);
  const Totals totals = find_totals(job.buffers, best, Detail::moment, kLog2E);
  const double log_mass = ln(totals.mass);
  const auto below_best = [&](float logit) { return double{best} - double{logit}; };
  const auto alternatives = static_cast<unsigned>(job.request.alternatives);
  const Top top = find_top(job.buffers, reader, maxima, Max()(alternatives, 2U));
  if (threadIdx.x < top.size) {
    const Rank rank = top.ranks[threadIdx.x];
    alternative = {.token = token_of(rank), .logprob = 0 - below_best(score_of(rank)) - log_mass};
  }
  write_result(job.request,
               {.logprob = 0 - below_best(reader.logit(id)) - log_mass,
                .entropy = log_mass - std::numbers::ln2 * totals.moment / totals.mass,
                .margin = top.size > 1 ? below_best(score_of(top.ranks[1])) : double{kInfinity},
                .status = CudaStatus::ok},
               alternative);
}

}  // namespace

void load_logprobs() { load_kernel(raw_logprobs); }

void launch_logprobs(CudaStream stream, const ScoreJob& job, unsigned slices) {
  launch(raw_logprobs, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
