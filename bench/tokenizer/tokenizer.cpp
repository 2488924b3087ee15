#include "nextok/tokenizer.h"

#include <fmt/format.h>

#include <optional>
#include <string>

#include "bench/benchmarks.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "bench/llama_peer.h"
#include "cli/files/text_input.h"
#include "cli/terminal/console.h"
#include "tokenizer/read/read.h"

namespace nextok::bench {
namespace {

constexpr int kTokenizerRounds = 7;

struct TokenizerArguments {
  std::string file;
  std::string text;
  bool json = false;
};

// Each round loads the tokenizer anew, so its first pass is over text that it has not seen.
Figures time_prose(const std::string& file, const std::string& text) {
  const Encode llama = tokenizer::is_checkpoint(file) ? Encode() : llama_tokenizer(file);
  Samples load;
  Samples cold;
  Samples warm;
  Samples theirs;
  std::vector<Token> ids;
  std::vector<Token> their_ids;
  const auto rate_of = [&](const auto& encode) {
    return static_cast<double>(text.size()) / microseconds_of(encode);
  };
  for (int round = 0; round < kTokenizerRounds; ++round) {
    show_progress("prose");
    std::optional<Tokenizer> ours;
    load.add(microseconds_of([&] { ours.emplace(file); }) / 1000);
    cold.add(rate_of([&] { ids = ours->encode(text); }));
    warm.add(rate_of([&] { ids = ours->encode(text); }));
    if (llama) {
      theirs.add(rate_of([&] { their_ids = llama(text); }));
    }
  }
  Figures figures = {{"load", load.median(), "ms"},
                     {"cold", cold.median(), "MB/s"},
                     {"warm", warm.median(), "MB/s"}};
  if (llama) {
    figures.push_back({"llama_cpp", theirs.median(), "MB/s"});
    figures.push_back({"cold_over_llama_cpp", cold.median() / theirs.median(), "x"});
    if (ids != their_ids) {
      cli::warn("llama.cpp gives other ids for this text");
    }
  }
  return figures;
}

// Time is linear where a run of sixteen times the length has the same rate.
void time_runs(const Tokenizer& tokenizer, Figures& figures) {
  constexpr std::size_t kShortBytes = std::size_t{1} << 18U;
  for (const auto& [name, unit] : {std::pair("letters", "z"), std::pair("spaces", " "),
                                   std::pair("digits", "7"), std::pair("han", "\u8A9E")}) {
    for (const std::size_t bytes : {kShortBytes, 16 * kShortBytes}) {
      show_progress(fmt::format("a run of {}", name));
      std::string run;
      while (run.size() < bytes) {
        run += unit;
      }
      const double time = microseconds_of([&] { do_not_optimize(tokenizer.encode(run)); });
      figures.push_back({fmt::format("run_of_{}_{}k", name, bytes >> 10U),
                         static_cast<double>(run.size()) / time, "MB/s"});
    }
  }
}

cli::ExitStatus run(const TokenizerArguments& arguments) {
  const std::string text = cli::read_text(arguments.text, "--text");
  if (text.empty()) {
    throw InputError(fmt::format("--text {} is empty", arguments.text));
  }
  const Tokenizer tokenizer(arguments.file);
  Figures figures = time_prose(arguments.file, text);
  time_runs(tokenizer, figures);
  cli::log(fmt::format("{} tokens in the vocabulary, one thread", tokenizer.size()));
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_tokenizer(cli::Command& bench) {
  cli::Command command = bench.subcommand("tokenizer", "Loading and encoding, beside llama.cpp");
  auto& out = bind_benchmark<TokenizerArguments>(command);
  command.text("--tokenizer", out.file, "FILE", "A GGUF, a tokenizer.json or a tokenizer.model")
      .require();
  command.text("--text", out.text, "FILE", "The prose to encode; - is standard input").require();
}

}  // namespace nextok::bench
