#include "nextok/kv/host_cache.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/check_settings.h"
#include "base/float_mode.h"
#include "kv/channels.h"
#include "kv/codec.h"
#include "kv/row.h"
#include "kv/serialise.h"
#include "kv/unstorable.h"

namespace nextok::kv {
namespace {

// Attention gives later tokens a weight of 0, which would not cancel an infinity or a NaN.
void check_storable(std::span<const float> channels, const Format& format, Part part,
                    std::size_t token, std::size_t head) {
  const auto fits = [limit = largest(format.type)](float x) { return std::abs(x) <= limit; };
  unsigned misfits = 0;
  for (const float channel : channels) {
    misfits += fits(channel) ? 0U : 1U;
  }
  if (misfits != 0) {
    throw Unstorable(std::string(part == Part::keys ? "keys" : "values") + " hold " +
                     base::number_text(*std::ranges::find_if_not(channels, fits)) +
                     (format.rotate ? " after rotation" : "") + " at token " +
                     std::to_string(token) + ", head " + std::to_string(head) + ", which " +
                     std::string(name(format.type)) + " cannot store");
  }
}

void append_tokens(const Format& format, const View& keys, const View& values, Row& row) {
  const base::DefaultFloatMode mode;
  const Kernels& kernels = active_kernels();
  const Layout layout(format);
  alignas(64) Channels given;
  alignas(64) Channels rotated;
  Record record;
  const std::span channels(format.rotate ? rotated.data() : given.data(), format.head_size);
  for (std::size_t token = 0; token < keys.shape.tokens; ++token) {
    row.grow(layout);
    for (std::size_t head = 0; head < format.heads; ++head) {
      for (const Part part : {Part::keys, Part::values}) {
        gather(part == Part::keys ? keys : values, token, head, given.data());
        if (format.rotate) {
          kernels.rotate(given.data(), format.head_size, rotated.data());
        }
        check_storable(channels, format, part, token, head);
        const bool rotated_key = format.rotate && part == Part::keys;
        encode(kernels, layout, channels.data(), rotated_key ? given.data() : nullptr, record);
        row.put(layout, head, part, record.data());
      }
    }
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

std::size_t HostCache::capacity(std::size_t row) const {
  check_row(row);
  return rows_[row].pages() * kPageTokens;
}

std::span<const std::byte> HostCache::page(std::size_t index, std::size_t row) const {
  check_row(row);
  if (index >= rows_[row].pages()) {
    throw InputError("page must be below " + std::to_string(rows_[row].pages()) + ", not " +
                     std::to_string(index));
  }
  return {rows_[row].page(index), Layout(format()).page_bytes};
}

void HostCache::append_row(std::size_t row, const View& keys, const View& values) {
  const std::size_t held = rows_[row].length();
  try {
    append_tokens(format(), keys, values, rows_[row]);
  } catch (...) {
    rows_[row].trim(held);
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

void HostCache::save(std::ostream& out) const { save_rows(format(), rows_, out); }

void HostCache::load(std::istream& in) { rows_ = load_rows(format(), in); }

}  // namespace nextok::kv
