#include "bench/kv/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <span>
#include <string_view>

#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "gguf/file.h"
#include "nextok/error.h"
#include "nextok/kv/host_cache.h"
#include "runtime/native/families/families.h"

namespace nextok::bench {
namespace {

// The first of each is the baseline.
constexpr std::array<std::string_view, 5> kNativeTypes = {"f16", "f32", "bf16", "affine8",
                                                          "affine4"};
constexpr std::array<std::string_view, 3> kLlamaTypes = {"f16", "q8_0", "q4_0"};

constexpr std::size_t kStepTokens = 64;
constexpr std::size_t kDecodeSteps = 16;

// The model with one cache type, and what has been measured on it.
struct Variant {
  CacheCost cost;
  std::unique_ptr<runtime::Runtime> model;
  QualityMeter meter;
  Samples prefill_us;  // Per token.
  Samples decode_us;

  void step(std::span<const Token> tokens) {
    const runtime::Feed feed{0, tokens, tokens.size()};
    const double time = microseconds_of([&] { model->forward({&feed, 1}); });
    (tokens.size() == 1 ? decode_us : prefill_us).add(time / static_cast<double>(tokens.size()));
  }

  [[nodiscard]] CacheCost result() const {
    const auto rate = [](const Samples& times) {
      return times.size() == 0 ? std::nullopt : std::optional(1e6 / times.median());
    };
    CacheCost all = cost;
    all.quality = meter.quality();
    all.prefill_tokens_per_second = rate(prefill_us);
    all.decode_tokens_per_second = rate(decode_us);
    return all;
  }
};

// Runs one runtime's cache types side by side, a step at a time. So no logits have to be stored,
// however long the text, and noise affects all types alike. They share the mapped weights.
class Comparison {
 public:
  Comparison(const std::filesystem::path& gguf, runtime::Options options,
             std::span<const std::string_view> types, std::vector<std::string>& left_out)
      : left_out_(left_out) {
    for (const std::string_view type : types) {
      variants_.push_back({.cost = {options.runtime, std::string(type)}});
    }
    for_each([&](Variant& variant) {
      options.kv = variant.cost.kv;
      variant.model = runtime::load(gguf, options);
    });
  }

  std::vector<CacheCost> measure(const ScoredText& text) {
    const std::size_t total = text.tokens.size() - 1;
    for (std::size_t first = 0; first < total; first += text.window) {
      const auto window =
          std::span(text.tokens).subspan(first, std::min(text.window, total - first));
      std::vector<Token> inputs(window.begin(), window.end());
      inputs.front() = text.bos.value_or(inputs.front());
      const std::size_t prefill =
          inputs.size() - (first == 0 ? std::min(kDecodeSteps, inputs.size() / 2) : 0);
      for (std::size_t done = 0, count = 0; done < inputs.size(); done += count) {
        show_progress(fmt::format("{}: {} of {} tokens", variants_.front().cost.runtime,
                                  first + done, total));
        count = done < prefill ? std::min(kStepTokens, prefill - done) : 1;
        step(std::span(inputs).subspan(done, count),
             std::span(text.tokens).subspan(first + done + 1, count));
      }
      for_each([&](Variant& variant) {
        if (first == 0) {
          variant.cost.bytes_per_token = static_cast<double>(variant.model->cache_bytes(0)) /
                                         static_cast<double>(inputs.size());
        }
        variant.model->trim(0, 0);
      });
    }
    std::vector<CacheCost> costs(variants_.size());
    std::ranges::transform(variants_, costs.begin(), &Variant::result);
    return costs;
  }

 private:
  // A type that the model cannot use drops out, unless it is the baseline.
  template <class Visitor>
  void for_each(const Visitor& visit) {
    visit(variants_.front());
    for (auto at = variants_.begin() + 1; at != variants_.end();) {
      try {
        visit(*at);
        ++at;
      } catch (const InputError& error) {
        left_out_.push_back(
            fmt::format("no row for {} {}: {}", at->cost.runtime, at->cost.kv, error.what()));
        at = variants_.erase(at);
      }
    }
  }

  void step(std::span<const Token> inputs, std::span<const Token> next) {
    for_each([&](Variant& variant) { variant.step(inputs); });
    for (std::size_t row = 0; row < inputs.size(); ++row) {
      for_each([&](Variant& variant) {
        Prediction& prediction = &variant == &variants_.front() ? baseline_ : other_;
        prediction.set(variant.model->logits(row));
        variant.meter.add(prediction, baseline_, next[row]);
      });
    }
  }

  std::vector<std::string>& left_out_;
  std::vector<Variant> variants_;
  Prediction baseline_;
  Prediction other_;
};

// `undo` runs after each repeat, and is not timed. Slow work has fewer repeats.
template <class Work, class Undo>
double median_us(const Work& work, const Undo& undo) {
  Samples times;
  while (times.size() < 3 || (times.size() < 31 && times.total() < 500'000)) {
    times.add(microseconds_of(work));
    undo();
  }
  return times.median();
}

// On one layer's cache, in the format that the native runtime gives it.
ForkCost measure_fork(const runtime::native::Attention& shape, std::string_view type_name) {
  constexpr std::size_t kForkTokens = 8192;
  const kv::Type type = kv::parse_type(type_name);
  const bool affine = kv::is_affine(type);
  const kv::Format format = {.heads = shape.kv_heads,
                             .head_size = shape.head_size,
                             .type = type,
                             .source = kv::Scalar::f32,
                             .group = affine && shape.head_size % 64 != 0 ? 32U : 64U,
                             .rotate = affine,
                             .context = kForkTokens + 1};
  kv::HostCache cache(format);
  std::vector<float> numbers(format.heads * format.head_size);
  std::ranges::generate(numbers, [angle = 0.0F]() mutable { return std::sin(angle += 1); });
  const kv::View token(numbers.data(), {1, format.heads, format.head_size});
  while (cache.offset() < kForkTokens) {
    cache.append(token, token);
  }

  ForkCost cost;
  std::optional<kv::HostCache> fork;
  cost.fork_us = median_us(
      [&] {
        fork.emplace(cache).append(token, token);
        cache.append(token, token);
      },
      [&] {
        fork.reset();
        cache.trim(kForkTokens);
      });

  std::vector<std::byte> copy;
  cost.copy_us = median_us(
      [&] {
        copy.reserve(cache.capacity() * kv::bytes_per_token(format));
        for (std::size_t index = 0; index < cache.capacity() / kv::kPageTokens; ++index) {
          const auto page = cache.page(index);
          copy.insert(copy.end(), page.begin(), page.end());
        }
      },
      [&] { copy = std::vector<std::byte>(); });
  return cost;
}

}  // namespace

CacheCosts compare_caches(const std::filesystem::path& gguf, const runtime::Options& options,
                          const ScoredText& text) {
  CacheCosts costs;
  const auto compare = [&](const std::string& name, std::span<const std::string_view> types) {
    if (options.runtime != "auto" && options.runtime != name) {
      return;
    }
    try {
      const runtime::Options each = {.threads = options.threads,
                                     .context = std::min(text.window, text.tokens.size() - 1),
                                     .gpu_layers = 0,
                                     .cancel = options.cancel,
                                     .runtime = name};
      const auto rows = Comparison(gguf, each, types, costs.left_out).measure(text);
      costs.types.insert(costs.types.end(), rows.begin(), rows.end());
    } catch (const InputError& error) {
      if (options.runtime == name) {
        throw;
      }
      costs.left_out.push_back(fmt::format("no rows for {}: {}", name, error.what()));
    }
  };
  compare("native", kNativeTypes);
  for (CacheCost& cost : costs.types) {
    show_progress("a fork of " + cost.kv);
    std::vector<base::MappedFile> files;
    const auto model = runtime::native::read_model(gguf::File(gguf), 0, files);
    for (const runtime::native::Block& block : model.stack.blocks) {
      if (const auto* attention = std::get_if<runtime::native::Attention>(&block.layer)) {
        cost.fork = measure_fork(*attention, cost.kv);
        break;
      }
    }
  }
  compare("llamacpp", kLlamaTypes);
  return costs;
}

}  // namespace nextok::bench
