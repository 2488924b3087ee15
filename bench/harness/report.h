#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nextok/json/text.h"

namespace nextok::bench {

struct Figure {
  std::string name;
  double value = 0;
  std::string unit;
};

using Figures = std::vector<Figure>;

// Shows what is about to be measured, on a terminal. Throws Cancelled after Ctrl-C.
void show_progress(std::string_view task);

// Prints the same results in one of two forms: `rows` with --json, and otherwise `table`.
void print_results(const json::Json& rows, const std::string& table, bool as_json);

// The JSON form is a list of {"name", "value", "unit"}.
void print_figures(const Figures& figures, bool as_json);

}  // namespace nextok::bench
