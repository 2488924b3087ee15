#pragma once

#include <cstddef>
#include <string_view>

#include "bench/harness/report.h"
#include "nextok/engine/engine.h"

// Each of these cuts `words` words from all over the text, and has autocomplete finish them.
namespace nextok::bench {

// Cuts in the middle, and gives the share that is finished correctly: with no help, with
// force_word_continuation and with token healing.
Figures finish_words(const Engine& engine, std::string_view text, std::size_t words);

// Cuts after two letters, and tells how well confidence predicts which are finished correctly.
Figures judge_confidence(const Engine& engine, std::string_view text, std::size_t words);

}  // namespace nextok::bench
