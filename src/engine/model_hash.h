#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "base/file.h"
#include "engine/model.h"

namespace nextok::engine {

// A model's hashes, computed on demand, each by reading all the weights. The constructor opens the
// files, since their paths may point to other files by then.
class ModelHash {
 public:
  ModelHash(const ModelData& model, std::size_t threads);

  // Hashes every byte of the files except the nextok.supplement metadata of an import, which no
  // cache depends on. Snapshots identify their model by it.
  [[nodiscard]] std::uint64_t of_files() const;

  // Hashes the weights, the metadata and the chat template in use, however the files are split.
  [[nodiscard]] std::uint64_t of_contents(const std::atomic<bool>* cancel) const;

 private:
  // Hashes `start`, followed by the extents.
  [[nodiscard]] std::uint64_t hash(std::span<const std::byte> start,
                                   std::span<const model::Contents::Extent> extents,
                                   const std::atomic<bool>* cancel) const;

  std::deque<base::File> files_;
  std::vector<model::Contents::Extent> tensors_;
  gguf::Layout layout_;
  std::uint64_t description_;
  std::size_t threads_;
};

}  // namespace nextok::engine
