#pragma once

#include <cstddef>
#include <filesystem>

#include "base/file.h"
#include "runtime/native/thread_pool.h"

namespace nextok::bench {

// Measures the memory bandwidth, by reading a model's file with threads that do nothing else. A
// decoding step reads all the weights, so it cannot be faster than this.
class FileReader {
 public:
  FileReader(const std::filesystem::path& gguf, std::size_t threads);

  // Reads the next chunk, and returns the microseconds that the whole model takes at that rate.
  double time_whole_model();
  [[nodiscard]] std::size_t model_bytes() const { return model_bytes_; }

 private:
  std::size_t model_bytes_ = 0;
  base::MappedFile file_;
  runtime::native::ThreadPool pool_;
  std::size_t next_ = 0;
};

}  // namespace nextok::bench
