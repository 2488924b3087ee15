#pragma once

#include <cstddef>
#include <filesystem>

#include "runtime/native/mapped_file.h"
#include "runtime/native/thread_pool.h"

namespace nextok::bench {

// Measures how fast memory gives a model's bytes to threads that do nothing else with them. No
// decoding step that reads them all can be faster.
class FileReader {
 public:
  FileReader(const std::filesystem::path& gguf, std::size_t threads);

  // Reads the next stretch, and returns the microseconds that the whole model takes at that rate.
  double time_whole_model();

 private:
  std::size_t model_bytes_ = 0;
  runtime::native::MappedFile file_;
  runtime::native::ThreadPool pool_;
  std::size_t next_ = 0;
};

}  // namespace nextok::bench
