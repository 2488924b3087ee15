#include "runtime/native/families/keys.h"

#include <cmath>
#include <limits>
#include <vector>

namespace nextok::runtime::native {

const gguf::Value* Keys::peek(std::string_view name) const {
  return file_.find(prefix_ + std::string(name));
}

const gguf::Value* Keys::take(std::string_view name) {
  known_.insert(prefix_ + std::string(name));
  return peek(name);
}

std::size_t Keys::in_range(std::string_view name, std::int64_t value, std::int64_t least) const {
  if (value < least || value > std::numeric_limits<std::int32_t>::max()) {
    refuse(name, value);
  }
  return static_cast<std::size_t>(value);
}

std::size_t Keys::count(std::string_view name, std::optional<std::size_t> fallback) {
  return in_range(name, get<std::int64_t>(name, fallback), 1);
}

std::size_t Keys::count_or_zero(std::string_view name) {
  return in_range(name, get<std::int64_t>(name, 0), 0);
}

float Keys::positive(std::string_view name, std::optional<float> fallback) {
  const auto value = get<float>(name, fallback);
  if (!std::isfinite(value) || value <= 0) {
    refuse(name, value);
  }
  return value;
}

float Keys::finite(std::string_view name, float fallback) {
  const auto value = get<float>(name, fallback);
  if (!std::isfinite(value)) {
    refuse(name, value);
  }
  return value;
}

template <class List>
auto Keys::entry(std::string_view name, const List& list, std::size_t layer) {
  if (const std::size_t blocks = count("block_count"); list.size() != blocks) {
    throw Unsupported(
        fmt::format("{} values of {}{} for {} layers", list.size(), prefix_, name, blocks));
  }
  return list[layer];
}

std::size_t Keys::count_in(std::string_view name, std::size_t layer,
                           std::optional<std::size_t> fallback) {
  const auto* list = std::get_if<std::vector<std::int64_t>>(take(name));
  return in_range(name, list ? entry(name, *list, layer) : get<std::int64_t>(name, fallback), 0);
}

std::optional<bool> Keys::flag_in(std::string_view name, std::size_t layer) {
  if (const auto* flags = std::get_if<std::vector<bool>>(peek(name))) {
    take(name);
    return entry(name, *flags, layer);
  }
  if (std::get_if<std::vector<std::int64_t>>(peek(name)) != nullptr) {
    return count_in(name, layer) != 0;
  }
  return std::nullopt;
}

void Keys::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    take(name);
  }
}

void Keys::ignore_section(std::string_view section) {
  const std::string start = fmt::format("{}{}.", prefix_, section);
  for (const auto& [key, value] : file_.metadata()) {
    if (key.starts_with(start)) {
      known_.insert(key);
    }
  }
}

void Keys::refuse_others() const {
  for (const auto& [key, value] : file_.metadata()) {
    if (key.starts_with(prefix_) && !known_.contains(key)) {
      throw Unsupported("the key " + key);
    }
  }
}

}  // namespace nextok::runtime::native
