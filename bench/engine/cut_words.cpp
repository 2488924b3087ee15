#include "bench/engine/cut_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "nextok/engine/complete.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::size_t kMaxBytesBefore = 2000;

struct CutWord {
  // The letters that the completion starts with must be the rest of the word, and no more.
  [[nodiscard]] bool is_finished_by(std::string_view completion) const {
    return completion.substr(0, completion.find_first_not_of(kLetters)) == rest;
  }

  std::string_view typed;  // Its line, as far as the cut.
  std::string_view rest;
};

// `count` evenly spread words that follow a space and have `shortest` letters or more.
// typed_letters(size) says where to cut one.
std::vector<CutWord> cut_words(std::string_view text, std::size_t count, std::size_t shortest,
                               std::size_t (*typed_letters)(std::size_t)) {
  std::vector<CutWord> all;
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
    if (const std::size_t size = end - at - 1; size >= shortest) {
      const std::size_t cut = at + 1 + typed_letters(size);
      all.push_back({text.substr(start, cut - start), text.substr(cut, end - cut)});
    }
  }
  if (all.size() < count) {
    throw InputError(fmt::format("the text has {} words of {} letters or more, and {} are needed",
                                 all.size(), shortest, count));
  }
  std::vector<CutWord> words(count);
  for (std::size_t index = 0; index < count; ++index) {
    words[index] = all[index * all.size() / count];
  }
  return words;
}

Completion complete_word(const Engine& engine, const CutWord& word, DecodeSettings settings,
                         std::size_t candidates = 1) {
  settings.max_tokens = 32;
  settings.max_words = 1;
  return complete(engine, word.typed,
                  {.candidates = candidates,
                   .sampling = SamplingSettings(),
                   .settings = settings,
                   .draft = DraftOptions{.source = DraftSource::none}});
}

struct Guess {
  double confidence = 0;
  bool is_right = false;
};

// The chance that a right guess has more confidence than a wrong one. It is NaN without both kinds.
double area_under_roc(std::span<const Guess> guesses) {
  double wins = 0;
  double pairs = 0;
  for (const Guess& right : guesses) {
    for (const Guess& wrong : guesses) {
      if (right.is_right && !wrong.is_right) {
        wins += right.confidence > wrong.confidence ? 1 : 0;
        wins += right.confidence == wrong.confidence ? 0.5 : 0;
        ++pairs;
      }
    }
  }
  return wins / pairs;
}

// The mean gap between confidence and the share that is right, over ten bins of equal width.
double calibration_error(std::span<const Guess> guesses) {
  std::array<double, 10> gaps = {};
  for (const auto& [confidence, is_right] : guesses) {
    const auto bin = std::min(gaps.size() - 1, static_cast<std::size_t>(confidence * gaps.size()));
    gaps.at(bin) += confidence - (is_right ? 1 : 0);
  }
  double sum = 0;
  for (const double gap : gaps) {
    sum += std::abs(gap);
  }
  return sum / static_cast<double>(guesses.size());
}

}  // namespace

Figures finish_words(const Engine& engine, std::string_view text, std::size_t words) {
  const std::array<DecodeSettings, 3> controls = {
      {{}, {.force_word_continuation = true}, {.token_healing = true}}};
  Figures figures = {{"words finished, no control", 0, "%"},
                     {"words finished, forced continuation", 0, "%"},
                     {"words finished, healing", 0, "%"}};
  std::size_t done = 0;
  for (const CutWord& word : cut_words(text, words, 4, [](std::size_t size) { return size / 2; })) {
    show_progress(fmt::format("word {} of {}", ++done, words));
    for (std::size_t control = 0; control < controls.size(); ++control) {
      const std::string rest = complete_word(engine, word, controls.at(control)).text();
      figures[control].value += word.is_finished_by(rest) ? 1 : 0;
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

Figures judge_confidence(const Engine& engine, std::string_view text, std::size_t words) {
  const double percent = 100 / static_cast<double>(words);
  Figures figures = {{"two letters, mean confidence", 0, "%"},
                     {"two letters, greedy is right", 0, "%"},
                     {"two letters, best of four is right", 0, "%"},
                     {"two letters, one of four is right", 0, "%"}};
  std::vector<Guess> guesses;
  for (const CutWord& word :
       cut_words(text, words, 3, [](std::size_t) { return std::size_t{2}; })) {
    show_progress(fmt::format("confidence {} of {}", guesses.size() + 1, words));
    const auto is_right = [&](const Candidate& each) { return word.is_finished_by(each.text); };
    const Completion one = complete_word(engine, word, {.token_healing = true});
    const Completion four = complete_word(engine, word, {.token_healing = true}, 4);
    guesses.push_back({one.best().confidence, is_right(one.best())});
    figures[0].value += one.best().confidence * percent;
    figures[1].value += is_right(one.best()) ? percent : 0;
    figures[2].value += is_right(four.best()) ? percent : 0;
    figures[3].value += std::ranges::any_of(four.candidates, is_right) ? percent : 0;
  }
  if (const double area = area_under_roc(guesses); !std::isnan(area)) {
    figures.push_back({"two letters, area under the ROC curve", area, ""});
  }
  figures.push_back({"two letters, calibration error", calibration_error(guesses), ""});
  return figures;
}

}  // namespace nextok::bench
