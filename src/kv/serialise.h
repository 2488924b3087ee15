#pragma once

// The save format, which docs/kv.md describes.

#include <iosfwd>
#include <span>
#include <vector>

#include "kv/row.h"

namespace nextok::kv {

void save_rows(const Format& format, std::span<const Row> rows, std::ostream& out);
std::vector<Row> load_rows(const Format& format, std::istream& in);

}  // namespace nextok::kv
