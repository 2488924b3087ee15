#include "llama_sampler/candidates.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "nextok/error.h"

namespace nextok::llama {
namespace {

static_assert(sizeof(llama_token_data) == 12 && offsetof(llama_token_data, logit) == 4,
              "copy_ordered() reads candidates as three words");

constexpr float kMissing = -std::numeric_limits<float>::infinity();

// One for each thread, rather than each sampler, so that many sequences keep one row in the cache.
std::span<float> scratch_row(std::size_t size) {
  struct alignas(64) Line {
    std::array<float, 16> logits;
  };
  thread_local std::vector<Line> lines;
  lines.resize(std::max(lines.size(), (size + 15) / 16));
  return {lines.front().logits.data(), size};
}

[[noreturn]] void refuse(Token id, const std::string& cause) {
  throw InputError("the candidate " + std::to_string(id) + " is " + cause);
}

}  // namespace

std::span<const float> row_of(Candidates candidates, std::size_t vocabulary,
                              const Kernels& kernels) {
  const std::span<float> row = scratch_row(vocabulary);
  const std::size_t ordered =
      kernels.copy_ordered(candidates.data(), std::min(candidates.size(), vocabulary), row.data());
  std::ranges::fill(row.subspan(ordered), kMissing);
  for (const llama_token_data& candidate : candidates.subspan(ordered)) {
    if (candidate.id < 0 || std::cmp_greater_equal(candidate.id, vocabulary)) {
      refuse(candidate.id, "outside the vocabulary of " + std::to_string(vocabulary) + " tokens");
    }
    if (candidate.logit != kMissing &&
        std::exchange(row[static_cast<std::size_t>(candidate.id)], candidate.logit) != kMissing) {
      refuse(candidate.id, "in the array twice");
    }
  }
  return row;
}

std::size_t index_of(Candidates candidates, Token token) {
  const auto is_it = [&](const llama_token_data& candidate) {
    return candidate.id == token && candidate.logit != kMissing;
  };
  const auto id = static_cast<std::size_t>(token);
  if (id < candidates.size() && is_it(candidates[id])) {
    return id;
  }
  return static_cast<std::size_t>(std::ranges::find_if(candidates, is_it) - candidates.begin());
}

}  // namespace nextok::llama
