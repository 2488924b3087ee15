#include "bench/harness/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/terminal/console.h"

namespace nextok::bench {

void show_progress(std::string_view task) {
  cli::throw_if_interrupted();
  cli::show_status(fmt::format("measuring {}", task));
}

void print_results(const json::Json& rows, const std::string& table, bool as_json) {
  cli::show_status("");
  cli::print(as_json ? json::dump(rows) + "\n" : table);
}

void print_figures(const Figures& figures, bool as_json) {
  std::size_t width = 0;
  for (const Figure& figure : figures) {
    width = std::max(width, figure.name.size());
  }
  json::Json rows = json::Json::array();
  std::string table;
  for (const auto& [name, value, unit] : figures) {
    rows.push_back({{"name", name}, {"value", value}, {"unit", unit}});
    table += fmt::format("{:<{}}{:>10.2f} {}\n", name, width, value, unit);
  }
  print_results(rows, table, as_json);
}

}  // namespace nextok::bench
