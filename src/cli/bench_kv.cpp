#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/kv.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/files/text_input.h"
#include "cli/terminal/progress.h"
#include "engine/model.h"
#include "json/text.h"

namespace nextok::cli {
namespace {

// A long file is tokenised only as far as it is needed.
std::vector<Token> first_tokens(const model::Tokenizer& tokenizer, std::string_view text,
                                std::size_t count) {
  constexpr std::size_t kSpare = 64;  // The cut may change the tokens just before it.
  for (std::size_t bytes = 4 * (count + kSpare);; bytes *= 2) {
    throw_if_interrupted();
    while (bytes < text.size() && (static_cast<unsigned char>(text[bytes]) & 0xC0U) == 0x80U) {
      ++bytes;
    }
    std::vector<Token> tokens = tokenizer.encode(text.substr(0, bytes), {.add_bos = true});
    if (bytes >= text.size() || tokens.size() >= count + kSpare) {
      tokens.resize(std::min(count, tokens.size()));
      return tokens;
    }
  }
}

bench::ScoredText plan_text(const BenchKvArguments& arguments, const engine::Model& model,
                            std::string_view text) {
  const std::size_t limit = model.trained_context();
  const std::size_t window = arguments.model.context.value_or(std::min(kBenchKvTokens, limit));
  if (window > limit) {
    throw InputError(
        fmt::format("--context must be at most the model's {} tokens, not {}", limit, window));
  }
  const std::size_t wanted = arguments.tokens.value_or(kBenchKvTokens);
  std::vector<Token> tokens = first_tokens(model.tokenizer(), text, wanted + 1);
  if (tokens.size() < 2) {
    throw InputError(
        fmt::format("--text {} is one token, so none is left to predict", arguments.text));
  }
  if (arguments.tokens && tokens.size() <= wanted) {
    warn(fmt::format("--tokens is {}, and the text has only {} to predict", wanted,
                     tokens.size() - 1));
  }
  return {std::move(tokens), window, model.tokenizer().bos()};
}

json::Json cost_json(const bench::CacheCost& cost) {
  const auto or_null = [](std::optional<double> number) {
    return number ? json::Json(*number) : json::Json();
  };
  return {{"runtime", cost.runtime},
          {"kv", cost.kv},
          {"tokens", cost.quality.tokens},
          {"bytes_per_token", cost.bytes_per_token},
          {"perplexity", cost.quality.perplexity},
          {"perplexity_change", cost.quality.perplexity_change},
          {"perplexity_change_error", cost.quality.perplexity_change_error},
          {"kl_divergence", cost.quality.divergence},
          {"top1_agreement", cost.quality.agreement},
          {"prefill_tokens_per_second", or_null(cost.prefill_tokens_per_second)},
          {"decode_tokens_per_second", or_null(cost.decode_tokens_per_second)},
          {"fork_us", cost.fork ? json::Json(cost.fork->fork_us) : json::Json()},
          {"copy_us", cost.fork ? json::Json(cost.fork->copy_us) : json::Json()}};
}

std::string to_table(std::span<const bench::CacheCost> costs) {
  constexpr std::string_view kRow =
      "{:<9}{:<8}{:>11}{:>11}{:>9}{:>7}{:>10}{:>8}{:>10}{:>9}{:>10}\n";
  const auto rate = [](std::optional<double> number) {
    return number ? fmt::format("{:.1f}", *number) : "-";
  };
  const auto percent = [](double share) { return fmt::format("{:.2f}%", 100 * share); };
  std::string table = fmt::format(kRow, "runtime", "kv", "bytes/token", "perplexity", "change",
                                  "+-", "KL", "top-1", "prefill/s", "decode/s", "fork/copy");
  for (const bench::CacheCost& cost : costs) {
    const bench::Quality& quality = cost.quality;
    table +=
        fmt::format(kRow, cost.runtime, cost.kv, fmt::format("{:.0f}", cost.bytes_per_token),
                    fmt::format("{:.3f}", quality.perplexity), percent(quality.perplexity_change),
                    percent(quality.perplexity_change_error),
                    fmt::format("{:.6f}", quality.divergence), percent(quality.agreement),
                    rate(cost.prefill_tokens_per_second), rate(cost.decode_tokens_per_second),
                    cost.fork ? percent(cost.fork->fork_us / cost.fork->copy_us) : "-");
  }
  return table;
}

}  // namespace

ExitStatus run(const BenchKvArguments& arguments) {
  const std::string text = read_text(arguments.text, "--text");
  check_utf8(text, "--text");
  if (text.empty()) {
    throw InputError(fmt::format("--text {} is empty", arguments.text));
  }
  const ModelArguments& given = arguments.model;
  const auto gguf = model::resolve(given.source.model, given.source.weights, console_reporter());
  const bench::ScoredText scored = plan_text(arguments, engine::Model(gguf), text);
  const bench::CacheCosts costs = bench::compare_caches(
      gguf,
      {.threads = given.threads.value_or(0), .cancel = &interrupt_flag(), .runtime = given.runtime},
      scored, show_bench_progress);
  if (costs.types.empty()) {
    throw InputError(fmt::format("{}", fmt::join(costs.left_out, "; ")));
  }
  std::ranges::for_each(costs.left_out, warn);
  log(fmt::format("{} tokens in windows of up to {}; each type against its runtime's f16",
                  scored.tokens.size() - 1, scored.window));
  json::Json list = json::Json::array();
  std::ranges::transform(costs.types, std::back_inserter(list), cost_json);
  print(arguments.json ? json::dump(list) + "\n" : to_table(costs.types));
  return ExitStatus::done;
}

}  // namespace nextok::cli
