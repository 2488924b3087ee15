#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <span>
#include <vector>

#include "nextok/kv/cache.h"

namespace nextok::kv {

inline constexpr std::size_t kPageTokens = 64;

class Row;

// A cache of any Type in host memory, in reference-counted pages. A copy is a fork: it shares the
// pages until one side writes. append() refuses NaN, infinity and numbers too large for the type.
// With a window, it also frees the pages that have left the window and the rollback.
class HostCache final : public Cache {
 public:
  explicit HostCache(const Format& format);
  HostCache(const HostCache& other);
  HostCache(HostCache&& other) noexcept;
  HostCache& operator=(const HostCache& other);
  HostCache& operator=(HostCache&& other) noexcept;
  ~HostCache() override;

  [[nodiscard]] std::size_t rows() const override;
  [[nodiscard]] bool can_trim() const override { return true; }
  void save(std::ostream& out) const override;
  void load(std::istream& in) override;

  // How many bytes save() would write.
  [[nodiscard]] std::size_t saved_size() const;

  // How many tokens a row's pages have room for, used or not.
  [[nodiscard]] std::size_t capacity(std::size_t row = 0) const;

  // The stored form of a row's tokens from index * kPageTokens on, laid out as in
  // docs/internals/formats.md. It stays valid until this cache changes.
  [[nodiscard]] std::span<const std::byte> page(std::size_t index, std::size_t row = 0) const;

 private:
  friend class Attention;

  [[nodiscard]] std::size_t row_offset(std::size_t row) const override;
  [[nodiscard]] std::size_t row_start(std::size_t row) const override;
  void append_row(std::size_t row, const View& keys, const View& values) override;
  void read_row(std::size_t row, std::size_t first, const MutableView& keys,
                const MutableView& values) const override;
  void trim_row(std::size_t row, std::size_t length) override;
  [[nodiscard]] std::unique_ptr<Cache> fork_row(std::size_t row) const override;
  void add_row(const Cache& from, std::size_t row) override;

  std::vector<Row> rows_;
};

}  // namespace nextok::kv
