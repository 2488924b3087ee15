#include "cli/bench_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "cli/terminal/console.h"
#include "json/text.h"

namespace nextok::cli {

void show_bench_progress(std::string_view task) {
  throw_if_interrupted();
  show_status(fmt::format("measuring {}", task));
}

void print_figures(const bench::Figures& figures, bool as_json) {
  std::size_t width = 0;
  for (const bench::Figure& figure : figures) {
    width = std::max(width, figure.name.size());
  }
  json::Json list = json::Json::array();
  std::string table;
  for (const auto& [name, value, unit] : figures) {
    list.push_back({{"name", name}, {"value", value}, {"unit", unit}});
    table += fmt::format("{:<{}}{:>10.2f} {}\n", name, width, value, unit);
  }
  show_status("");
  print(as_json ? json::dump(list) + "\n" : table);
}

}  // namespace nextok::cli
