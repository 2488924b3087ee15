#pragma once

// Shapes and formats in the words of error messages.

#include <string>

#include "nextok/kv/format.h"

namespace nextok::kv {

inline std::string describe(const Shape& shape) {
  return std::to_string(shape.tokens) + " tokens x " + std::to_string(shape.heads) + " heads x " +
         std::to_string(shape.head_size) + " channels";
}

// Leaves out the context and the rollback.
inline std::string describe(const Format& format) {
  std::string text = std::to_string(format.heads) + " heads of " +
                     std::to_string(format.head_size) + " " + std::string(name(format.source)) +
                     " stored as " + std::string(name(format.type));
  if (is_affine(format.type)) {
    text += " in groups of " + std::to_string(format.group) + (format.rotate ? ", rotated" : "");
  }
  return format.window == 0 ? text : text + ", with a window of " + std::to_string(format.window);
}

}  // namespace nextok::kv
