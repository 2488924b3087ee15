#pragma once

#include <string_view>

#include "bench/figure.h"

namespace nextok::cli {

// A bench::Progress that also notices Ctrl-C.
void show_bench_progress(std::string_view task);

// As a table, or as a JSON list of {"name", "value", "unit"}.
void print_figures(const bench::Figures& figures, bool as_json);

}  // namespace nextok::cli
