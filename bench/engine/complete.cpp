#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "bench/benchmarks.h"
#include "bench/engine/keystrokes.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "cli/files/text_input.h"
#include "nextok/engine/complete.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::size_t kDefaultWords = 300;
constexpr std::size_t kDefaultTypedTokens = 1000;
constexpr std::size_t kShortestWord = 4;
constexpr std::size_t kMaxBytesBefore = 2000;

struct CutWord {
  std::string_view typed;  // Its line, as far as the cut.
  std::string_view rest;
};

// Every word that follows a space and is long enough to have two halves.
std::vector<CutWord> cut_words(std::string_view text) {
  std::vector<CutWord> words;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    start = text[at] == '\n' ? at + 1 : start;
    if (text[at] != ' ') {
      continue;
    }
    if (at - start > kMaxBytesBefore) {
      start = text.find(' ', at - kMaxBytesBefore / 2);
    }
    const std::size_t end = std::min(text.find_first_not_of(kLetters, at + 1), text.size());
    if (const std::size_t size = end - at - 1; size >= kShortestWord) {
      const std::size_t cut = at + 1 + size / 2;
      words.push_back({text.substr(start, cut - start), text.substr(cut, end - cut)});
    }
  }
  return words;
}

// The letters that the completion starts with must be the rest of the word, and no more.
bool finishes(const Engine& engine, const CutWord& word, const DecodeSettings& settings) {
  std::string text;
  const auto still_matches = [&](const Step& step) {
    text += step.text;
    return word.rest.starts_with(text);
  };
  const CompleteOptions options = {.sampling = SamplingSettings(),
                                   .settings = settings,
                                   .draft = DraftOptions{.source = DraftSource::none}};
  const std::string completed = complete(engine, word.typed, options, still_matches).text();
  return completed.substr(0, completed.find_first_not_of(kLetters)) == word.rest;
}

// Cuts words from all over the text in the middle, and gives the share that autocomplete finishes
// correctly: with no help, with force_word_continuation and with token healing.
Figures finish_words(const Engine& engine, std::string_view text, std::size_t words) {
  const std::vector<CutWord> all = cut_words(text);
  if (all.size() < words) {
    throw InputError(fmt::format("the text has {} words of {} letters or more, and {} are needed",
                                 all.size(), kShortestWord, words));
  }
  const std::array<DecodeSettings, 3> controls = {
      {{.max_tokens = 32},
       {.max_tokens = 32, .force_word_continuation = true},
       {.max_tokens = 32, .token_healing = true}}};
  Figures figures = {{"words finished, no control", 0, "%"},
                     {"words finished, forced continuation", 0, "%"},
                     {"words finished, healing", 0, "%"}};
  for (std::size_t index = 0; index < words; ++index) {
    show_progress(fmt::format("word {} of {}", index + 1, words));
    for (std::size_t control = 0; control < controls.size(); ++control) {
      const CutWord& word = all[index * all.size() / words];
      figures[control].value += finishes(engine, word, controls.at(control)) ? 1 : 0;
    }
  }
  for (Figure& figure : figures) {
    figure.value *= 100 / static_cast<double>(words);
  }
  if (figures.front().value > 0) {
    figures.push_back(
        {"healing against no control", figures.back().value / figures.front().value, "x"});
  }
  return figures;
}

struct CompleteArguments {
  cli::ModelArguments model;
  std::string text;
  std::optional<std::size_t> words;
  std::optional<std::size_t> depth;
  bool json = false;
};

cli::ExitStatus run(const CompleteArguments& arguments) {
  const std::string text = cli::read_text(arguments.text, "text file");
  cli::check_utf8(text, "the text");
  EngineFactory engines(arguments.model);
  Figures figures;
  if (const std::size_t words = arguments.words.value_or(kDefaultWords); words != 0) {
    figures = finish_words(engines.open(), text, words);
  }
  if (const std::size_t depth = arguments.depth.value_or(kDefaultTypedTokens); depth != 0) {
    std::ranges::move(time_keystrokes(engines, text, depth), std::back_inserter(figures));
  }
  if (figures.empty()) {
    throw InputError("--words and --depth are both 0, which leaves nothing to measure");
  }
  engines.log_warnings();
  engines.log_summary();
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_complete(cli::Command& bench) {
  cli::Command command =
      bench.subcommand("complete", "Autocomplete: words finished, and the wait for each key");
  auto& out = bind_benchmark<CompleteArguments>(command);
  command.text("--text", out.text, "FILE", "Ordinary prose").require();
  command.integer("--words", out.words, 0, cli::kAnyInteger,
                  fmt::format("Words to cut and finish; 0 skips them [default {}]", kDefaultWords));
  command.integer(
      "--depth", out.depth, 0, cli::kAnyInteger,
      fmt::format("Tokens before the timed keys; 0 skips them [default {}]", kDefaultTypedTokens));
  add_engine_flags(command, out.model);
}

}  // namespace nextok::bench
