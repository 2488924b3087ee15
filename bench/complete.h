#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "bench/figure.h"
#include "bench/timing.h"
#include "nextok/engine/engine.h"

namespace nextok::bench {

// Cuts words from all over the text in the middle, and gives the share that is finished correctly
// with each control. Throws InputError if the text has too few.
Figures finish_words(const Engine& engine, std::string_view text, std::size_t words,
                     const Progress& progress);

// A keystroke, a restore and four candidates, after `depth` tokens of the text. `open` gives a new
// engine each time. Throws InputError if the text is too short.
Figures time_keystrokes(const std::function<Engine()>& open, std::string_view text,
                        std::size_t depth, const Progress& progress);

}  // namespace nextok::bench
