// The input is a safetensors file. If it starts with a brace, it is the header alone, and gets its
// length and 24 bytes of data here.

#include "model/import/safetensors.h"

#include <functional>
#include <numeric>

#include "fuzz/fuzz.h"

namespace nextok::fuzz {
namespace {

std::string file_with(std::string_view header) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size)
      .append(header)
      .append(24, 1);
}

}  // namespace

std::vector<std::string> seeds() {
  return {R"({"__metadata__": {"format": "pt"},
              "a": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
              "b": {"dtype": "BF16", "shape": [4], "data_offsets": [16, 24]}})",
          file_with(R"({"a": {"dtype": "F16", "shape": [12], "data_offsets": [0, 24]}})")};
}

void run(std::string_view input) {
  const std::string file = input.starts_with('{') ? file_with(input) : std::string(input);
  const std::filesystem::path folder = write_scratch_file("model.safetensors", file).parent_path();
  for (const auto& [name, tensor] : model::list_tensors(folder)) {
    require(tensor.offset <= file.size() && tensor.bytes <= file.size() - tensor.offset,
            "a tensor lies within the file");
    const std::uint64_t count = std::accumulate(tensor.shape.begin(), tensor.shape.end(),
                                                std::uint64_t{1}, std::multiplies());
    require(count <= tensor.bytes / 2, "a tensor has the bytes for its shape");
    std::vector<float> values(count);
    model::TensorReader(tensor).read(values);
  }
}

}  // namespace nextok::fuzz
