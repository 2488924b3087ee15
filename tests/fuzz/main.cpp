// libFuzzer's entry points. The arguments are libFuzzer's own: flags, and either folders that hold
// a corpus or files to run once.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>

#include "fuzz/fuzz.h"
#include "nextok/error.h"
#include "support/scratch_folder.h"

namespace nextok::fuzz {
namespace {

// A seed that is refused would leave the fuzzer with nothing but the first check to explore.
std::string write_seeds() {
  const std::filesystem::path folder = scratch_file("seeds");
  std::filesystem::create_directory(folder);
  std::size_t index = 0;
  for (const std::string& seed : seeds()) {
    try {
      run(seed);
    } catch (const Error& error) {
      require(false, "seed " + std::to_string(index) + " is accepted: " + error.what());
    }
    write_scratch_file("seeds/" + std::to_string(index++), seed);
  }
  return folder;
}

}  // namespace

bool accepts(std::string_view input) {
  try {
    run(input);
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal names its cause");
    return false;
  }
}

void require(bool holds, std::string_view property) {
  if (!holds) {
    std::cerr << "This does not hold: " << property << '\n';
    std::abort();
  }
}

std::filesystem::path scratch_file(const std::string& name) {
  static const test::ScratchFolder folder;
  return folder / name;
}

std::filesystem::path write_scratch_file(const std::string& name, std::string_view bytes) {
  std::filesystem::path path = scratch_file(name);
  // ext4 would write a file to the disk each time that it is truncated and filled again.
  std::filesystem::remove(path);
  std::ofstream file(path, std::ios::binary);
  require((file << bytes << std::flush).good(), "a scratch file can be written");
  return path;
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), path.string() + " can be read");
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace nextok::fuzz

// NOLINTBEGIN(readability-identifier-naming)

// Adds the seeds as one more corpus folder, unless the arguments are files to run.
extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
  static std::vector<char*> arguments(*values, *values + *count);
  if (std::none_of(arguments.begin() + 1, arguments.end(),
                   [](const char* each) { return std::filesystem::is_regular_file(each); })) {
    static std::string folder = nextok::fuzz::write_seeds();
    arguments.insert(arguments.end(), {folder.data(), nullptr});
    *values = arguments.data();
    ++*count;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nextok::fuzz::accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
