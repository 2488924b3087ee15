#include "bench/engine/typist.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/utf8.h"
#include "decode/text/words.h"
#include "nextok/engine/complete.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::array kThresholds = {0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9};

struct Typist {
  // Presses one key. `words` are those suggested at the caret, at the lowest threshold.
  void press(std::span<const Word> words, std::string_view text) {
    std::string shown;
    for (const Word& word : words) {
      shown += word.confidence >= threshold ? word.text : "";
    }
    const std::string_view rest = text.substr(caret);
    // "an" is wrong where "and" follows, and "." is right whatever does.
    const bool is_right =
        !shown.empty() && rest.starts_with(shown) &&
        !(decoding::extends_word(shown.substr(base::char_start(shown, shown.size() - 1))) &&
          decoding::extends_word(rest.substr(shown.size())));
    const std::size_t end =
        is_right ? caret + shown.size() : base::next_char_start(text, caret + 1);
    for (; caret < end; caret = base::next_char_start(text, caret + 1)) {
      ++characters;
    }
    ++keys;
    right += is_right ? 1 : 0;
    wrong += !shown.empty() && !is_right ? 1 : 0;
  }

  double threshold = 0;
  std::size_t caret = 0;
  double characters = 0;
  double keys = 0;
  double right = 0;
  double wrong = 0;
};

}  // namespace

Figures simulate_typist(const Engine& engine, std::string_view text, std::size_t bytes) {
  if (text.size() < bytes) {
    throw InputError(fmt::format("the text has {} bytes, and {} are needed", text.size(), bytes));
  }
  std::vector<Typist> typists(kThresholds.size());
  std::ranges::transform(kThresholds, typists.begin(), [](double each) { return Typist{each}; });
  const CompleteOptions options = {
      .min_confidence = kThresholds.front(), .keep_end = true, .sampling = SamplingSettings()};
  // The one who is furthest behind goes next, so each caret is completed once for all of them.
  for (std::size_t caret = 0; caret < bytes;
       caret = std::ranges::min(typists, {}, &Typist::caret).caret) {
    show_progress(fmt::format("byte {} of {}", caret + 1, bytes));
    const std::vector<Word> words =
        caret == 0 ? std::vector<Word>()
                   : complete(engine, text.substr(0, caret), options).best().words;
    for (Typist& typist : typists) {
      if (typist.caret == caret) {
        typist.press(words, text);
      }
    }
  }
  Figures figures;
  for (const auto& [threshold, caret, characters, keys, right, wrong] : typists) {
    const std::string name = fmt::format("min_confidence {}", threshold);
    figures.insert(figures.end(),
                   {{name + ", keystrokes saved", 100 * (1 - keys / characters), "%"},
                    {name + ", wrong suggestions", 100 * wrong / keys, "for 100 keys"},
                    {name + ", right suggestions", 100 * right / keys, "for 100 keys"}});
  }
  return figures;
}

}  // namespace nextok::bench
