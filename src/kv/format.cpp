#include "nextok/kv/format.h"

#include <array>
#include <string>

#include "kv/storage/layout.h"
#include "nextok/error.h"

namespace nextok::kv {
namespace {

// Scalar's values are the first three of Type's.
constexpr std::array<std::string_view, 5> kNames = {"f32", "f16", "bf16", "affine8", "affine4"};

void check_count(std::string_view what, std::size_t count, std::size_t most) {
  if (count == 0 || count > most) {
    throw InputError(std::string(what) + " must be from 1 to " + std::to_string(most) + ", not " +
                     std::to_string(count));
  }
}

}  // namespace

std::string_view name(Type type) {
  return type <= Type::affine4 ? kNames[static_cast<std::size_t>(type)] : "unknown";
}

std::string_view name(Scalar type) {
  return type <= Scalar::bf16 ? kNames[static_cast<std::size_t>(type)] : "unknown";
}

Type parse_type(std::string_view text) {
  std::string names;
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == text) {
      return static_cast<Type>(i);
    }
    names += (i == 0 ? "" : ", ") + std::string(kNames[i]);
  }
  throw InputError("the cache type must be one of " + names + ", not '" + std::string(text) + "'");
}

void validate(const Format& format) {
  check_count("heads", format.heads, kMaxHeads);
  check_count("head_size", format.head_size, kMaxHeadSize);
  if (format.context == 0) {
    throw InputError("context must be at least 1, not 0");
  }
  if (format.window == 0 && format.rollback != Format{}.rollback) {
    throw InputError("rollback applies only to a cache with a window");
  }
  if (format.type > Type::affine4 || format.source > Scalar::bf16) {
    throw InputError("a cache cannot have type " + std::string(name(format.type)) + " and source " +
                     std::string(name(format.source)));
  }
  const std::string type(name(format.type));
  const std::string group = std::to_string(format.group);
  if (!is_affine(format.type)) {
    if (format.rotate || format.group != Format{}.group) {
      throw InputError((format.rotate ? "rotate" : "group " + group) +
                       " applies to affine caches only, not to " + type);
    }
  } else if (format.group != 32 && format.group != 64) {
    throw InputError("group must be 32 or 64, not " + group);
  } else if (format.head_size % format.group != 0) {
    throw InputError("an " + type + " cache needs a head_size that is a multiple of its group of " +
                     group + ", not " + std::to_string(format.head_size));
  }
}

std::size_t bytes_per_token(const Format& format) {
  validate(format);
  return Layout(format).page_bytes / kPageTokens;
}

}  // namespace nextok::kv
