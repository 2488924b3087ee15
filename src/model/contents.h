#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "gguf/file.h"

namespace nextok::model {

// What decides a GGUF model's output, however it is split into files and labelled.
struct Contents {
  struct Extent {
    std::size_t file = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  std::vector<std::filesystem::path> files;  // Several, if the model is split.
  std::vector<Extent> tensors;               // In the order of their names.
  // A hash of the tensors' names, types and shapes, and of the metadata that can change a text. The
  // default chat template is left out, since a user may replace it.
  std::uint64_t description_hash = 0;
  gguf::Layout layout;  // Of the first file.
};

// Reads no weights. Throws InputError for a split model whose parts are not all there.
Contents read_contents(const gguf::File& first);

// The header that this file would have without the keys of import/supplement.h, padded up to the
// tensors' data. Empty if it has no such keys.
std::vector<std::byte> header_without_supplement(const gguf::Layout& layout,
                                                 std::span<const std::byte> file);

}  // namespace nextok::model
