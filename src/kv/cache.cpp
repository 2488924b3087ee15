#include "nextok/kv/cache.h"

#include <algorithm>
#include <string>
#include <typeinfo>

#include "kv/describe.h"

namespace nextok::kv {
namespace {

template <class AnyView>
void check_view(std::string_view what, const AnyView& view, const Format& format,
                std::size_t tokens) {
  const Shape wanted = {tokens, format.heads, format.head_size};
  if (view.shape != wanted) {
    throw InputError(std::string(what) + " must be " + describe(wanted) + ", not " +
                     describe(view.shape));
  }
  if (view.type != format.source) {
    throw InputError(std::string(what) + " must have the cache's source type " +
                     std::string(name(format.source)) + ", not " + std::string(name(view.type)));
  }
  if (view.data == nullptr && tokens != 0) {
    throw InputError(std::string(what) + " must not be null");
  }
}

// How many tokens both views have.
template <class AnyView>
std::size_t checked_tokens(const AnyView& keys, const AnyView& values, const Format& format) {
  check_view("keys", keys, format, keys.shape.tokens);
  check_view("values", values, format, keys.shape.tokens);
  return keys.shape.tokens;
}

void check_alike(const Cache& first, const Cache& other) {
  if (typeid(first) != typeid(other)) {
    throw InputError("cannot batch caches of different classes");
  }
  if (first.format().context != other.format().context) {
    throw InputError("cannot batch a cache whose context is " +
                     std::to_string(first.format().context) + " with one whose context is " +
                     std::to_string(other.format().context));
  }
  if (first.format().rollback != other.format().rollback) {
    throw InputError("cannot batch caches whose rollbacks differ");
  }
  if (first.format() != other.format()) {
    throw InputError("cannot batch a cache of " + describe(first.format()) + " with one of " +
                     describe(other.format()));
  }
}

}  // namespace

Cache::Cache(const Format& format) : format_(format) { validate(format); }

void Cache::check_row(std::size_t row) const {
  if (row >= rows()) {
    throw InputError("row must be below " + std::to_string(rows()) + ", not " +
                     std::to_string(row));
  }
}

std::size_t Cache::offset(std::size_t row) const {
  check_row(row);
  return row_offset(row);
}

std::size_t Cache::offset() const {
  std::size_t longest = 0;
  for (std::size_t row = 0; row < rows(); ++row) {
    longest = std::max(longest, row_offset(row));
  }
  return longest;
}

std::size_t Cache::first_stored(std::size_t row) const {
  check_row(row);
  return row_start(row);
}

std::size_t Cache::shortest_trim(std::size_t row) const {
  if (!can_trim()) {
    return offset(row);
  }
  const std::size_t first = first_stored(row);
  return first == 0 ? 0 : first + format_.window - 1;
}

void Cache::append(const View& keys, const View& values, std::size_t row) {
  const std::size_t stored = offset(row);
  const std::size_t tokens = checked_tokens(keys, values, format_);
  if (tokens > format_.context - stored) {
    throw ContextFull("the context of " + std::to_string(format_.context) + " tokens holds " +
                      std::to_string(stored) + ", and has no room for " + std::to_string(tokens) +
                      " more");
  }
  if (tokens != 0) {
    append_row(row, keys, values);
  }
}

void Cache::read(std::size_t first, const MutableView& keys, const MutableView& values,
                 std::size_t row) const {
  const std::size_t stored = offset(row);
  const std::size_t tokens = checked_tokens(keys, values, format_);
  if (first > stored || tokens > stored - first) {
    throw InputError("cannot read " + std::to_string(tokens) + " tokens from position " +
                     std::to_string(first) + " of a row that holds " + std::to_string(stored));
  }
  if (tokens != 0) {
    if (first < row_start(row)) {
      throw InputError("cannot read from position " + std::to_string(first) +
                       ": the window has freed the tokens before " +
                       std::to_string(row_start(row)));
    }
    read_row(row, first, keys, values);
  }
}

std::vector<std::uint8_t> Cache::causal_mask(std::size_t queries) const {
  const std::size_t width = offset();
  if (queries > width) {
    throw InputError("queries must be at most the offset of " + std::to_string(width) + ", not " +
                     std::to_string(queries));
  }
  std::vector<std::uint8_t> mask(rows() * queries * width);
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::size_t stored = row_offset(row);
    for (std::size_t back = 0; back < std::min(queries, stored); ++back) {
      std::uint8_t* line = &mask[((row + 1) * queries - 1 - back) * width];
      std::fill(line + window_start(format_, stored - back - 1), line + stored - back,
                std::uint8_t{1});
    }
  }
  return mask;
}

void Cache::trim(std::size_t length, std::size_t row) {
  const std::size_t stored = offset(row);
  if (length == stored) {
    return;
  }
  if (length > stored) {
    throw InputError("cannot trim a row of " + std::to_string(stored) + " tokens to " +
                     std::to_string(length));
  }
  if (length != 0 && !can_trim()) {
    throw InputError("this cache can be trimmed only to 0, not to " + std::to_string(length));
  }
  if (length != 0 && length < shortest_trim(row)) {
    throw InputError("the window has freed old tokens, so this row can be trimmed to 0 or to " +
                     std::to_string(shortest_trim(row)) + " or more, not to " +
                     std::to_string(length));
  }
  trim_row(row, length);
}

std::unique_ptr<Cache> Cache::fork() const {
  const Cache* const self = this;
  return batch({&self, 1});
}

std::vector<std::unique_ptr<Cache>> Cache::split() const {
  std::vector<std::unique_ptr<Cache>> caches(rows());
  for (std::size_t row = 0; row < caches.size(); ++row) {
    caches[row] = fork_row(row);
  }
  return caches;
}

std::unique_ptr<Cache> Cache::batch(std::span<const Cache* const> caches) {
  std::unique_ptr<Cache> all;
  for (const Cache* cache : caches) {
    if (cache == nullptr) {
      throw InputError("cannot batch a null cache");
    }
    check_alike(*caches.front(), *cache);
    for (std::size_t row = 0; row < cache->rows(); ++row) {
      if (all) {
        all->add_row(*cache, row);
      } else {
        all = cache->fork_row(row);
      }
    }
  }
  if (!all) {
    throw InputError("a batch needs at least one cache");
  }
  return all;
}

}  // namespace nextok::kv
