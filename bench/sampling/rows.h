#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace nextok::bench {

// Rows of logits of one kind and one length.
struct RowSet {
  std::string kind;
  std::vector<std::vector<float>> rows;
};

// Noise with 200 tokens well above it, as a trained model's rows have.
RowSet peaked_rows(std::size_t vocabulary);

// Peaked rows, and flat rows of noise alone, at three common vocabulary sizes.
std::vector<RowSet> synthetic_rows();

// The rows that a model gives as it writes code, an answer, a list and a story.
RowSet real_rows(const std::filesystem::path& gguf);

}  // namespace nextok::bench
