#include "bench/harness/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/terminal/console.h"

namespace nextok::bench {

void show_progress(std::string_view task) {
  cli::throw_if_interrupted();
  cli::show_status(fmt::format("measuring {}", task));
}

void print_results(const Results& results, bool as_json) {
  cli::show_status("");
  cli::print(as_json ? json::dump(results.rows) + "\n" : results.table);
}

void print_figures(const Figures& figures, bool as_json) {
  std::size_t width = 0;
  for (const Figure& figure : figures) {
    width = std::max(width, figure.name.size());
  }
  Results results;
  for (const auto& [name, value, unit] : figures) {
    results.rows.push_back({{"name", name}, {"value", value}, {"unit", unit}});
    results.table += fmt::format("{:<{}}{:>10.2f} {}\n", name, width, value, unit);
  }
  print_results(results, as_json);
}

}  // namespace nextok::bench
