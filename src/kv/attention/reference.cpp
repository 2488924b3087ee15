#include "kv/attention/reference.h"

#include <algorithm>
#include <cstring>
#include <numbers>

#include "base/exact_math.h"
#include "kv/simd/kernels.h"
#include "kv/storage/layout.h"

namespace nextok::kv::reference {
namespace {

// The keys or the values of one head, as they are stored.
class Stored {
 public:
  Stored(const HostCache& cache, std::size_t head, Part part)
      : cache_(cache), layout_(cache.format()), head_(head), part_(part) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }

  // The number, or its code in an affine type.
  [[nodiscard]] float at(std::size_t token, std::size_t channel) const {
    const bool nibbles = layout_.type == Type::affine4;
    const std::size_t unit = nibbles ? channel / kRun * kRunBytes + channel % kRunBytes : channel;
    const std::size_t slot = token % kPageTokens;
    const std::size_t place =
        part_ == Part::keys ? unit * kPageTokens + slot : slot * layout_.units + unit;
    switch (layout_.type) {
      case Type::f32:
        return read<float>(token, 4 * place);
      case Type::f16:
        return widen(read<Float16>(token, 2 * place));
      case Type::bf16:
        return widen(read<BFloat16>(token, 2 * place));
      default:
        const auto byte = read<std::uint8_t>(token, place);
        const int nibble = channel % kRun < kRunBytes ? byte % 16 : byte / 16;
        return static_cast<float>(nibbles ? nibble : byte);
    }
  }

  [[nodiscard]] float scale(std::size_t token, std::size_t group) const {
    return widen(read<Float16>(token, layout_.scales(group) + token % kPageTokens * 2));
  }

  [[nodiscard]] float bias(std::size_t token, std::size_t group) const {
    return widen(read<Float16>(token, layout_.biases(group) + token % kPageTokens * 2));
  }

 private:
  template <class Number>
  [[nodiscard]] Number read(std::size_t token, std::size_t byte) const {
    Number number;
    std::memcpy(&number, &cache_.page(token / kPageTokens)[layout_.block(head_, part_) + byte],
                sizeof number);
    return number;
  }

  const HostCache& cache_;
  Layout layout_;
  std::size_t head_;
  Part part_;
};

float score_of(const Stored& keys, std::size_t token, std::span<const float> query) {
  const auto dot = [&](std::size_t first, std::size_t count) {
    float sum = 0;
    for (std::size_t channel = first; channel < first + count; ++channel) {
      sum = base::fma(query[channel], keys.at(token, channel), sum);
    }
    return sum;
  };
  const Layout& layout = keys.layout();
  if (!is_affine(layout.type)) {
    return dot(0, query.size());
  }
  float score = 0;
  for (std::size_t group = 0; group < layout.groups; ++group) {
    const std::size_t first = group * layout.group;
    score =
        base::fma(base::sum(query.subspan(first, layout.group)), keys.bias(token, group), score);
    score = base::fma(dot(first, layout.group), keys.scale(token, group), score);
  }
  return score;
}

// Adds one channel of a page's values, from the token `first` on, times their weights.
float add_page(const Stored& values, std::size_t first, std::span<const float> weights,
               std::size_t channel, float sum) {
  const Layout& layout = values.layout();
  std::vector<float> factors(weights.begin(), weights.end());
  if (is_affine(layout.type)) {
    std::vector<float> biases = factors;
    for (std::size_t index = 0; index < weights.size(); ++index) {
      biases[index] *= values.bias(first + index, channel / layout.group);
      factors[index] *= values.scale(first + index, channel / layout.group);
    }
    sum += base::sum(biases);
  }
  for (std::size_t index = 0; index < weights.size(); ++index) {
    sum = base::fma(factors[index], values.at(first + index, channel), sum);
  }
  return sum;
}

// Some tokens' weighted sum of values. Each weight is 2^(score - max_score), and `mass` is their
// sum.
struct Weighted {
  std::vector<float> sums;
  float max_score = 0;
  float mass = 0;
};

// The span's first `hidden` tokens are outside the window. They have a weight of 0.
Weighted weigh_span(const Stored& keys, const Stored& values, std::size_t first, std::size_t hidden,
                    std::size_t count, std::span<const float> query) {
  std::vector<float> weights(count);
  const std::span visible = std::span(weights).subspan(hidden);
  for (std::size_t index = hidden; index < count; ++index) {
    weights[index] = score_of(keys, first + index, query);
  }
  Weighted span = {.sums = std::vector<float>(query.size()),
                   .max_score = std::ranges::max(visible)};
  for (float& weight : visible) {
    weight = base::exp2(weight - span.max_score);
  }
  span.mass = base::sum(weights);
  for (std::size_t start = hidden - hidden % kPageTokens; start < count; start += kPageTokens) {
    const auto page = std::span(weights).subspan(start, std::min(kPageTokens, count - start));
    for (std::size_t channel = 0; channel < query.size(); ++channel) {
      span.sums[channel] = add_page(values, first + start, page, channel, span.sums[channel]);
    }
  }
  return span;
}

void merge(const Weighted& span, Weighted& total) {
  const float max_score = std::max(total.max_score, span.max_score);
  const float kept = base::exp2(total.max_score - max_score);
  const float added = base::exp2(span.max_score - max_score);
  for (std::size_t channel = 0; channel < total.sums.size(); ++channel) {
    total.sums[channel] = total.sums[channel] * kept + span.sums[channel] * added;
  }
  total.mass = total.mass * kept + span.mass * added;
  total.max_score = max_score;
}

}  // namespace

std::vector<float> attend(const HostCache& cache, std::size_t head, std::size_t seen,
                          std::span<const float> query, float scale) {
  const auto rotate = [&](std::vector<float>& channels) {
    if (cache.format().rotate) {
      supported_kernels().back().rotate(channels.data(), channels.size(), channels.data());
    }
  };
  std::vector<float> scaled(query.begin(), query.end());
  rotate(scaled);
  for (float& channel : scaled) {
    channel *= scale * std::numbers::log2e_v<float>;
  }
  const Stored keys(cache, head, Part::keys);
  const Stored values(cache, head, Part::values);
  const std::size_t start = window_start(cache.format(), seen - 1);
  const auto weigh = [&](std::size_t first) {
    return weigh_span(keys, values, first, std::max(start, first) - first,
                      std::min(kSpanTokens, seen - first), scaled);
  };
  std::size_t first = start - start % kSpanTokens;
  Weighted total = weigh(first);
  while ((first += kSpanTokens) < seen) {
    merge(weigh(first), total);
  }
  for (float& sum : total.sums) {
    sum = sum * (1 / total.mass) + 0.0F;  // No output is -0.
  }
  rotate(total.sums);
  return total.sums;
}

}  // namespace nextok::kv::reference
