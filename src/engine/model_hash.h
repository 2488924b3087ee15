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

// The hashes of a model, each of which reads all its weights when it is asked for. The files are
// opened at once, since their names may be given to others before then.
class ModelHash {
 public:
  ModelHash(const ModelData& model, std::size_t threads);

  // Of every byte of the files, but for an import's supplement, which no cache depends on.
  // Snapshots name their model by it.
  [[nodiscard]] std::uint64_t of_files() const;

  // Of the weights, the metadata and the chat template in use, however the files are split.
  [[nodiscard]] std::uint64_t of_contents(const std::atomic<bool>* cancel) const;

 private:
  // Of `start`, and then the extents.
  [[nodiscard]] std::uint64_t hash(std::span<const std::byte> start,
                                   std::span<const model::Contents::Extent> extents,
                                   const std::atomic<bool>* cancel) const;

  std::deque<base::File> files_;
  std::vector<model::Contents::Extent> tensors_;
  model::GgufLayout layout_;
  std::uint64_t description_;
  std::size_t threads_;
};

}  // namespace nextok::engine
