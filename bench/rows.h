#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/runtime.h"

namespace nextok::bench {

// Rows of logits of one kind and one length.
struct RowSet {
  std::string kind;
  std::vector<std::vector<float>> rows;
};

RowSet peaked_rows(std::size_t vocabulary);

// The rows that a model gives as it writes code, an answer, a list and a story.
RowSet real_rows(const std::filesystem::path& gguf, runtime::Runtime& runtime);

// Peaked and flat rows at the three vocabularies of docs/benchmarks.md.
std::vector<RowSet> synthetic_rows();

}  // namespace nextok::bench
