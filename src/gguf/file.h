#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/string_list.h"
#include "gguf/format.h"

namespace nextok::gguf {

// Integers of every width are read as int64_t. A float stays one, so that 0.8F can be told from
// the double nearest to it.
using Value = std::variant<bool, std::int64_t, float, double, std::string, std::vector<bool>,
                           std::vector<std::int64_t>, std::vector<float>, std::vector<double>,
                           base::StringList>;

struct Tensor {
  std::string name;
  std::vector<std::uint64_t> shape;  // The contiguous axis comes first.
  TensorType type = TensorType::f32;
  std::uint64_t offset = 0;  // From the start of the file.
  std::uint64_t bytes = 0;
};

// How a list is stored, which Value does not tell.
struct List {
  ValueType type = ValueType::u8;  // Of its elements.
  std::uint64_t size = 0;
};

// Where the parts of a file's header are, in bytes from its start.
struct Layout {
  std::vector<std::pair<std::string, std::uint64_t>> keys;  // In the file's order.
  std::uint64_t keys_end = 0;
  std::uint64_t tensors_end = 0;  // The end of their descriptions, before the padding.
  std::uint64_t alignment = 0;
  std::uint64_t data_start = 0;
};

// The metadata of a GGUF file, which is checked to hold every byte of its tensors. Open a file
// with this before llama.cpp sees it: ggml's reader aborts the process on some kinds of damage.
class File {
 public:
  using Metadata = std::map<std::string, Value, std::less<>>;

  // Throws InputError for a file that is missing, cut short, damaged or not a GGUF.
  explicit File(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const std::vector<Tensor>& tensors() const { return tensors_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  // Null for an absent key.
  [[nodiscard]] const Value* find(std::string_view key) const;

  // Nothing for an absent key, or one that holds no list.
  [[nodiscard]] std::optional<List> list(std::string_view key) const;

  // These return nothing for an absent key, and throw InputError for a value of another type.
  [[nodiscard]] std::optional<bool> boolean(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key) const;
  [[nodiscard]] std::optional<std::string> string(std::string_view key) const;
  [[nodiscard]] std::optional<std::vector<std::int64_t>> integers(std::string_view key) const;
  [[nodiscard]] std::optional<base::StringList> strings(std::string_view key) const;

 private:
  std::filesystem::path path_;
  Metadata metadata_;
  std::map<std::string, List, std::less<>> lists_;
  std::vector<Tensor> tensors_;
  Layout layout_;
};

// The parts that follow the first of a GGUF split as `stem-00001-of-00003.gguf`; none for a whole
// one. Throws InputError if `first` is a later part, or if a part is missing or does not belong.
std::vector<File> later_parts(const File& first);

}  // namespace nextok::gguf
