#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "bench/complete.h"
#include "nextok/engine/complete.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::size_t kShortestWord = 4;
constexpr std::size_t kMostBytesBefore = 2000;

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
    if (at - start > kMostBytesBefore) {
      start = text.find(' ', at - kMostBytesBefore / 2);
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
  const auto undecided = [&](const Step& step) {
    text += step.text;
    return word.rest.starts_with(text);
  };
  const CompleteOptions options = {.sampling = SamplingSettings(),
                                   .settings = settings,
                                   .draft = DraftOptions{.source = DraftSource::none}};
  const std::string completed = complete(engine, word.typed, options, undecided).text();
  return completed.substr(0, completed.find_first_not_of(kLetters)) == word.rest;
}

}  // namespace

Figures finish_words(const Engine& engine, std::string_view text, std::size_t words,
                     const Progress& progress) {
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
    progress(fmt::format("word {} of {}", index + 1, words));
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

}  // namespace nextok::bench
