#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace nextok::cli {

// Reads the rows of a NumPy file of one or two dimensions, in either byte order.
class NpyReader {
 public:
  // `types` are those allowed, in NumPy's notation less the byte order: "f4" is float32. Throws
  // InputError, starting with `role` and the path, for any other file.
  NpyReader(const std::string& path, std::string_view role,
            std::initializer_list<std::string_view> types);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t element_size() const { return element_size_; }

  // Replaces `out` with a row. The size of Element must be element_size().
  template <class Element>
  std::span<const Element> read(std::size_t row, std::vector<Element>& out) {
    out.resize(columns_);
    read_bytes(row, std::as_writable_bytes(std::span(out)));
    return out;
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const;
  std::string read_header();
  void read_shape(const std::string& shape);
  void read_bytes(std::size_t row, std::span<std::byte> out);

  std::string name_;
  base::File file_;
  std::uint64_t data_offset_ = 0;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t element_size_ = 0;
  bool swapped_ = false;
};

// Writes a NumPy file of two dimensions, which is valid after each row. Only its owner may read it,
// since logits reveal the reply.
class NpyWriter {
 public:
  // Throws InputError if the file cannot be made.
  NpyWriter(const std::string& path, std::string_view type, std::size_t columns);

  void append(std::span<const std::byte> row);

 private:
  bool write_header();

  std::string path_;
  std::string type_;
  std::ofstream stream_;
  std::size_t rows_ = 0;
  std::size_t columns_;
};

}  // namespace nextok::cli
