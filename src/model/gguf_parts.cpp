#include "model/gguf_parts.h"

#include <fmt/format.h>

#include <string>
#include <utility>

#include "nextok/error.h"

namespace nextok::model {

std::vector<GgufFile> later_parts(const GgufFile& first) {
  const std::int64_t count = first.integer("split.count").value_or(1);
  if (count <= 1) {
    return {};
  }
  const auto ending = [count](std::int64_t index) {
    return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
  };
  const std::string path = first.path().string();
  if (first.integer("split.no").value_or(0) != 0) {
    throw InputError(
        fmt::format("model file {} is a later part of a split model; name the part that ends in {}",
                    path, ending(0)));
  }
  if (!path.ends_with(ending(0))) {
    throw InputError(
        fmt::format("model file {} is the first of {} parts, so its name must end in {} for the "
                    "others to be found",
                    path, count, ending(0)));
  }
  const std::string stem = path.substr(0, path.size() - ending(0).size());
  std::vector<GgufFile> parts;
  std::size_t tensors = first.tensors().size();
  for (std::int64_t index = 1; index < count; ++index) {
    const GgufFile& part = parts.emplace_back(stem + ending(index));
    if (part.integer("split.no") != index || part.integer("split.count") != count) {
      throw InputError(fmt::format("model file {} is not part {} of {}, as its name says",
                                   part.path().string(), index + 1, count));
    }
    tensors += part.tensors().size();
  }
  if (const auto stated = first.integer("split.tensors.count");
      stated && std::cmp_not_equal(*stated, tensors)) {
    throw InputError(fmt::format(
        "the parts of model file {} do not belong together: they have {} tensors, not {}", path,
        tensors, *stated));
  }
  return parts;
}

}  // namespace nextok::model
