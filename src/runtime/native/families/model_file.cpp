#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

std::string LayerFile::name_of(std::string_view tensor) const {
  return fmt::format("blk.{}.{}", index, tensor);
}

bool LayerFile::has(std::string_view name) const {
  return file.tensors.has(name_of(name) + ".weight");
}

std::vector<float> LayerFile::norm(std::string_view name) const {
  return vector(name, file.model.width);
}

std::vector<float> LayerFile::vector(std::string_view name, std::size_t size) const {
  return file.tensors.vector(name_of(name) + ".weight", size);
}

Matrix LayerFile::matrix(std::string_view name, std::size_t rows, std::size_t columns,
                         std::size_t depth) const {
  return file.tensors.matrix(name_of(name) + ".weight", rows, columns, depth);
}

Projection LayerFile::projection(std::string_view name, std::size_t rows,
                                 std::size_t columns) const {
  return file.tensors.projection(name_of(name), rows, columns);
}

std::size_t LayerFile::kv_heads() const {
  return file.keys.count_in("attention.head_count_kv", index,
                            file.keys.count("attention.head_count"));
}

}  // namespace nextok::runtime::native
