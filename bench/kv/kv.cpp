#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/utf8.h"
#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/kv/comparison.h"
#include "cli/files/text_input.h"
#include "engine/model.h"

namespace nextok::bench {
namespace {

// The default of both --tokens and --context.
constexpr std::size_t kDefaultKvTokens = 2048;

struct KvArguments {
  cli::ModelArguments model;
  std::string text;
  std::optional<std::size_t> tokens;
  bool json = false;
};

// A long file is tokenised only as far as it is needed.
std::vector<Token> first_tokens(const tokenizer::Pipeline& tokenizer, std::string_view text,
                                std::size_t count) {
  constexpr std::size_t kSpare = 64;  // The cut may change the tokens just before it.
  for (std::size_t bytes = 4 * (count + kSpare);; bytes *= 2) {
    cli::throw_if_interrupted();
    bytes = base::next_char_start(text, bytes);
    std::vector<Token> tokens = tokenizer.encode(text.substr(0, bytes), {.add_bos = true});
    if (bytes >= text.size() || tokens.size() >= count + kSpare) {
      tokens.resize(std::min(count, tokens.size()));
      return tokens;
    }
  }
}

ScoredText text_to_score(const KvArguments& arguments, const engine::ModelData& model,
                         std::string_view text) {
  const std::size_t limit = model.info().trained_context;
  const std::size_t given = cli::ModelLoader(arguments.model).options().context;
  const std::size_t window = given != 0 ? given : std::min(kDefaultKvTokens, limit);
  if (window > limit) {
    throw InputError(
        fmt::format("--context must be at most the model's {} tokens, not {}", limit, window));
  }
  const std::size_t wanted = arguments.tokens.value_or(kDefaultKvTokens);
  std::vector<Token> tokens = first_tokens(model.tokenizer(), text, wanted + 1);
  if (tokens.size() < 2) {
    throw InputError(
        fmt::format("--text {} is one token, so none is left to predict", arguments.text));
  }
  if (arguments.tokens && tokens.size() <= wanted) {
    cli::warn(fmt::format("--tokens is {}, and the text has only {} to predict", wanted,
                          tokens.size() - 1));
  }
  return {std::move(tokens), window, model.tokenizer().bos()};
}

json::Json cost_json(const CacheCost& cost) {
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

std::string to_table(std::span<const CacheCost> costs) {
  constexpr std::string_view kRow =
      "{:<9}{:<8}{:>11}{:>11}{:>9}{:>7}{:>10}{:>8}{:>10}{:>9}{:>10}\n";
  const auto rate = [](std::optional<double> number) {
    return number ? fmt::format("{:.1f}", *number) : "-";
  };
  const auto percent = [](double share) { return fmt::format("{:.2f}%", 100 * share); };
  std::string table = fmt::format(kRow, "runtime", "kv", "bytes/token", "perplexity", "change",
                                  "+-", "KL", "top-1", "prefill/s", "decode/s", "fork/copy");
  for (const CacheCost& cost : costs) {
    const Quality& quality = cost.quality;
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

cli::ExitStatus run(const KvArguments& arguments) {
  const std::string text = cli::read_text(arguments.text, "--text");
  cli::check_utf8(text, "--text");
  if (text.empty()) {
    throw InputError(fmt::format("--text {} is empty", arguments.text));
  }
  const std::filesystem::path gguf = find_gguf(arguments.model);
  const ScoredText scored = text_to_score(arguments, engine::ModelData(gguf), text);
  const CacheCosts costs = compare_caches(gguf, runtime_options(arguments.model), scored);
  if (costs.types.empty()) {
    throw InputError(fmt::format("{}", fmt::join(costs.left_out, "; ")));
  }
  std::ranges::for_each(costs.left_out, cli::warn);
  cli::log(fmt::format("{} tokens in windows of up to {}; each type against its runtime's f16",
                       scored.tokens.size() - 1, scored.window));
  Results results = {.table = to_table(costs.types)};
  std::ranges::transform(costs.types, std::back_inserter(results.rows), cost_json);
  print_results(results, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_kv(cli::Command& bench) {
  cli::Command command = bench.subcommand("kv", "What each cache type costs on a model and a text");
  auto& out = bind_benchmark<KvArguments>(command);
  command.text("--text", out.text, "FILE", "The text to predict; - is standard input").require();
  command.integer("--tokens", out.tokens, 1, cli::kAnyInteger,
                  fmt::format("The most tokens to predict [default {}]", kDefaultKvTokens));
  add_runtime_flags(command, out.model);
  command.remove("--kv");
  command.remove("--gpu-layers");  // Each type would copy the weights.
  command.describe("--runtime", "Whose cache types to measure [default auto: both]");
  command.describe(
      "--context",
      fmt::format("Tokens in each window of the text [default {}, within the model's limit]",
                  kDefaultKvTokens));
}

}  // namespace nextok::bench
