// The input is a NumPy file.

#include "cli/files/npy.h"

#include "fuzz/fuzz.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  const auto file = [](char version, const std::string& header) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return std::string("\x93NUMPY") + version + '\0' + length + header + std::string(24, 1);
  };
  return {file(1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n"),
          file(2, R"({"shape": (6,), "fortran_order": True, "descr": ">i4"})")};
}

void run(std::string_view input) {
  cli::NpyReader reader(write_scratch_file("rows.npy", input), "logits", {"f4", "i4"});
  require(reader.element_size() == 4 && reader.columns() <= input.size() / 4 / reader.rows(),
          "the rows lie within the file");
  std::vector<std::uint32_t> row;
  for (std::size_t index = 0; index < reader.rows(); ++index) {
    reader.read(index, row);
  }
}

}  // namespace nextok::fuzz
