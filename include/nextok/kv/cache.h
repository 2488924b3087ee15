#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <vector>

#include "nextok/error.h"
#include "nextok/kv/format.h"
#include "nextok/kv/view.h"

namespace nextok::kv {

// A row would hold more tokens than its format's context.
class ContextFull : public InputError {
 public:
  using InputError::InputError;
};

// The keys and values of one attention layer, for one or more sequences, called rows. A new cache
// has one empty row. A call that throws leaves the cache as it was.
//
// Const calls may run concurrently. Caches that came from one another by fork, batch or split are
// independent: none sees another's writes, and each may be used on its own thread.
//
// To put the protocol over other storage, override the virtual functions and run
// check_conformance(). The private ones are called only with arguments that have been checked.
class Cache {
 public:
  virtual ~Cache() = default;

  [[nodiscard]] const Format& format() const { return format_; }
  [[nodiscard]] virtual std::size_t rows() const = 0;

  // How many tokens a row holds, which is the position of its next one.
  [[nodiscard]] std::size_t offset(std::size_t row) const;
  // The offset of the longest row.
  [[nodiscard]] std::size_t offset() const;

  // The first position that a row still stores. It is above 0 only behind a sliding window.
  [[nodiscard]] std::size_t first_stored(std::size_t row = 0) const;

  // Adds tokens to the end of a row. The views have the format's source type.
  void append(const View& keys, const View& values, std::size_t row = 0);

  // Fills the views, which have the source type, with a row's tokens from position `first` on.
  void read(std::size_t first, const MutableView& keys, const MutableView& values,
            std::size_t row = 0) const;

  // For the last `queries` tokens of every row, 1 at each position that the token may attend to and
  // 0 elsewhere, as [rows()][queries][offset()]. Where a row has fewer tokens than `queries`, its
  // first lines are all 0.
  [[nodiscard]] std::vector<std::uint8_t> causal_mask(std::size_t queries) const;

  // False for storage that cannot go back. Such a cache still trims to 0.
  [[nodiscard]] virtual bool can_trim() const = 0;
  // The least length that a row can be trimmed to, besides 0.
  [[nodiscard]] std::size_t shortest_trim(std::size_t row = 0) const;
  // Keeps the first `length` tokens of a row.
  void trim(std::size_t length, std::size_t row = 0);

  // An independent cache with the same rows.
  [[nodiscard]] std::unique_ptr<Cache> fork() const;
  // An independent cache for each row.
  [[nodiscard]] std::vector<std::unique_ptr<Cache>> split() const;
  // An independent cache with the rows of all `caches`, which have one class and one format.
  [[nodiscard]] static std::unique_ptr<Cache> batch(std::span<const Cache* const> caches);

  // Writes every row. Several caches can follow one another in a stream.
  virtual void save(std::ostream& out) const = 0;
  // Replaces every row with what save() wrote. Throws InputError for damaged data, or data of
  // another format; only the context and the rollback may differ.
  virtual void load(std::istream& in) = 0;

 protected:
  explicit Cache(const Format& format);
  Cache(const Cache&) = default;
  Cache(Cache&&) = default;
  Cache& operator=(const Cache&) = default;
  Cache& operator=(Cache&&) = default;

  // Throws InputError for a row that the cache lacks.
  void check_row(std::size_t row) const;

 private:
  [[nodiscard]] virtual std::size_t row_offset(std::size_t row) const = 0;
  [[nodiscard]] virtual std::size_t row_start(std::size_t /*row*/) const { return 0; }
  virtual void append_row(std::size_t row, const View& keys, const View& values) = 0;
  virtual void read_row(std::size_t row, std::size_t first, const MutableView& keys,
                        const MutableView& values) const = 0;
  virtual void trim_row(std::size_t row, std::size_t length) = 0;
  // An independent cache with that row alone.
  [[nodiscard]] virtual std::unique_ptr<Cache> fork_row(std::size_t row) const = 0;
  // Adds, as the last row, an independent copy of a row of a cache of this class and format.
  virtual void add_row(const Cache& from, std::size_t row) = 0;

  Format format_;
};

}  // namespace nextok::kv
