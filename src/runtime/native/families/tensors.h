#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "gguf/file.h"
#include "runtime/native/layers/projection.h"

namespace nextok::runtime::native {

// Hands out each tensor of a model once. Every call throws Unsupported for a tensor that is
// missing, or of another shape or type.
class Tensors {
 public:
  // Maps each part of the model into `mapped`, which must outlive the matrices.
  Tensors(const gguf::File& file, std::vector<base::MappedFile>& mapped);

  [[nodiscard]] bool has(const std::string& name) const { return unclaimed_.contains(name); }

  // With a depth, that many matrices of this shape, as one that has all their rows.
  Matrix matrix(const std::string& name, std::size_t rows, std::size_t columns,
                std::size_t depth = 1);
  std::vector<float> vector(const std::string& name, std::size_t size);
  // NAME.weight, and NAME.bias if the file has it.
  Projection projection(const std::string& name, std::size_t rows, std::size_t columns);

  // For a tensor that the model does not use, if the file has it.
  void ignore(const std::string& name) { unclaimed_.erase(name); }
  void refuse_others() const;

 private:
  struct Stored {
    gguf::Tensor tensor;
    const std::byte* data;
  };

  void add(const gguf::File& part, std::span<const std::byte> bytes);

  std::map<std::string, Stored> unclaimed_;
};

}  // namespace nextok::runtime::native
