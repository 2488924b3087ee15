#include "nextok/kv/host_cache.h"

#include <algorithm>
#include <string>

#include "base/check_settings.h"
#include "base/float_mode.h"
#include "kv/storage/codec.h"
#include "kv/storage/row.h"

namespace nextok::kv {
namespace {

// Attention gives later tokens a weight of 0, which would not cancel an infinity or a NaN.
void check_storable(const Kernels& kernels, std::span<const float> channels, const Format& format,
                    Part part, std::size_t token, std::size_t first_head) {
  const std::size_t at =
      kernels.find_out_of_range(channels.data(), channels.size(), max_magnitude(format.type));
  if (at != channels.size()) {
    throw Unstorable(std::string(part == Part::keys ? "keys" : "values") + " hold " +
                     base::number_text(channels[at]) + (format.rotate ? " after rotation" : "") +
                     " at token " + std::to_string(token) + ", head " +
                     std::to_string(first_head + at / format.head_size) + ", which " +
                     std::string(name(format.type)) + " cannot store");
  }
}

// Encodes one token's keys or values into the row's last position, as many heads at a time as fit.
void put_token(const Kernels& kernels, const Format& format, const Layout& layout, const View& view,
               Part part, std::size_t token, Row& row) {
  const std::size_t size = format.head_size;
  const std::size_t together = kMaxHeadSize / size;
  const bool rotated_keys = format.rotate && part == Part::keys;
  alignas(64) Channels spare;
  alignas(64) Channels rotated;
  Record records;
  for (std::size_t first = 0; first < format.heads; first += together) {
    const std::size_t heads = std::min(together, format.heads - first);
    const float* given = gather_heads(view, token, first, heads, spare);
    for (std::size_t head = 0; format.rotate && head < heads; ++head) {
      kernels.rotate(given + head * size, size, &rotated[head * size]);
    }
    const float* channels = format.rotate ? rotated.data() : given;
    check_storable(kernels, {channels, heads * size}, format, part, token, first);
    encode(kernels, layout, heads, channels, rotated_keys ? given : nullptr, records);
    for (std::size_t head = 0; head < heads; ++head) {
      row.put(layout, first + head, part, &records[head * layout.record_bytes]);
    }
  }
}

void append_tokens(const Format& format, const View& keys, const View& values, Row& row) {
  const base::DefaultFloatMode mode;
  const Kernels& kernels = active_kernels();
  const Layout layout(format);
  for (std::size_t token = 0; token < keys.shape.tokens; ++token) {
    row.grow(layout);
    put_token(kernels, format, layout, keys, Part::keys, token, row);
    put_token(kernels, format, layout, values, Part::values, token, row);
  }
}

}  // namespace

HostCache::HostCache(const Format& format) : Cache(format), rows_(1) {}
HostCache::HostCache(const HostCache& other) = default;
HostCache::HostCache(HostCache&& other) noexcept = default;
HostCache& HostCache::operator=(HostCache&& other) noexcept = default;
HostCache::~HostCache() = default;

HostCache& HostCache::operator=(const HostCache& other) {
  *this = HostCache(other);
  return *this;
}

std::size_t HostCache::rows() const { return rows_.size(); }

std::size_t HostCache::row_offset(std::size_t row) const { return rows_[row].length(); }

std::size_t HostCache::row_start(std::size_t row) const {
  return rows_[row].first_page() * kPageTokens;
}

std::size_t HostCache::capacity(std::size_t row) const {
  check_row(row);
  return (rows_[row].pages() - rows_[row].first_page()) * kPageTokens;
}

std::span<const std::byte> HostCache::page(std::size_t index, std::size_t row) const {
  check_row(row);
  if (index >= rows_[row].pages()) {
    throw InputError("page must be below " + std::to_string(rows_[row].pages()) + ", not " +
                     std::to_string(index));
  }
  if (index < rows_[row].first_page()) {
    throw InputError("page " + std::to_string(index) + " has left the window, and is freed");
  }
  return {rows_[row].page(index), Layout(format()).page_bytes};
}

void HostCache::append_row(std::size_t row, const View& keys, const View& values) {
  const std::size_t stored = rows_[row].length();
  try {
    append_tokens(format(), keys, values, rows_[row]);
    const std::size_t shortest = stored - std::min(stored, format().rollback);
    rows_[row].free_before(window_start(format(), shortest) / kPageTokens);
  } catch (...) {
    rows_[row].trim(stored);
    throw;
  }
}

void HostCache::read_row(std::size_t row, std::size_t first, const MutableView& keys,
                         const MutableView& values) const {
  const base::DefaultFloatMode mode;
  const Layout layout(format());
  Channels channels;
  Record record;
  for (std::size_t token = 0; token < keys.shape.tokens; ++token) {
    for (std::size_t head = 0; head < format().heads; ++head) {
      for (const Part part : {Part::keys, Part::values}) {
        rows_[row].get(layout, first + token, head, part, record.data());
        decode(layout, record, channels.data());
        if (format().rotate) {
          active_kernels().rotate(channels.data(), layout.head_size, channels.data());
        }
        scatter(channels.data(), part == Part::keys ? keys : values, token, head);
      }
    }
  }
}

void HostCache::trim_row(std::size_t row, std::size_t length) { rows_[row].trim(length); }

std::unique_ptr<Cache> HostCache::fork_row(std::size_t row) const {
  auto cache = std::make_unique<HostCache>(format());
  cache->rows_.front() = rows_[row];
  return cache;
}

void HostCache::add_row(const Cache& from, std::size_t row) {
  rows_.push_back(static_cast<const HostCache&>(from).rows_[row]);
}

}  // namespace nextok::kv
