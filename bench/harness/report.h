#pragma once

#include <nlohmann/json.hpp>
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

// The same results in two forms: `rows` are printed with --json, and otherwise `table`.
struct Results {
  json::Json rows = json::Json::array();
  std::string table;
};

void print_results(const Results& results, bool as_json);

// The JSON form is a list of {"name", "value", "unit"}.
void print_figures(const Figures& figures, bool as_json);

}  // namespace nextok::bench
