#include "model/gguf_file.h"

#include <fmt/format.h>
#include <ggml.h>
#include <gguf.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <type_traits>
#include <utility>

#include "nextok/error.h"

namespace nextok::model {
namespace {

// Far more bytes than any tensor has, and small enough that sums of a few cannot overflow.
constexpr std::uint64_t kMaxExtent = std::uint64_t{1} << 56U;

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& why) {
  throw InputError("model file " + path.string() + " " + why);
}

// Reads a file front to back, and never trusts a length that the file has no room for.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path) {
    std::error_code error;
    size_ = std::filesystem::file_size(path, error);
    if (error) {
      refuse(path, "cannot be read: " + error.message());
    }
    stream_.open(path, std::ios::binary);
    if (!stream_) {
      refuse(path, "cannot be read: " + std::generic_category().message(errno));
    }
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  [[noreturn]] void damaged(const std::string& why) const { refuse(path_, "is damaged: " + why); }

  std::string bytes(std::uint64_t count) {
    need(count, 1);
    std::string text(count, '\0');
    fill(text.data(), count);
    return text;
  }

  template <class Stored>
  Stored read() {
    if constexpr (std::is_same_v<Stored, std::string>) {
      return bytes(read<std::uint64_t>());
    } else {
      Stored value{};
      need(1, sizeof value);
      fill(reinterpret_cast<char*>(&value), sizeof value);
      return value;
    }
  }

  template <class Stored, class Kept = Stored>
  GgufValue value(const std::optional<GgufList>& list) {
    if (!list) {
      return static_cast<Kept>(read<Stored>());
    }
    const std::uint64_t count = list->size;
    need(count, std::min(sizeof(Stored), sizeof(std::uint64_t)));
    std::vector<Kept> values;
    values.reserve(std::min<std::uint64_t>(count, 1U << 20U));  // The count may be damaged.
    for (std::uint64_t index = 0; index < count; ++index) {
      values.push_back(static_cast<Kept>(read<Stored>()));
    }
    return values;
  }

 private:
  void need(std::uint64_t count, std::uint64_t each) const {
    if (count > (size_ - offset_) / each) {
      refuse(path_, "is cut short or damaged: its " + std::to_string(size_) +
                        " bytes end inside the header");
    }
  }

  void fill(char* out, std::uint64_t count) {
    if (!stream_.read(out, static_cast<std::streamsize>(count))) {
      refuse(path_, "cannot be read at byte " + std::to_string(offset_));
    }
    offset_ += count;
  }

  std::filesystem::path path_;
  std::ifstream stream_;
  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
};

GgufValue read_value(Reader& reader, const std::string& key, std::optional<GgufList>& list) {
  auto type = reader.read<std::uint32_t>();
  if (key == GGUF_KEY_GENERAL_ALIGNMENT && type != GGUF_TYPE_UINT32) {
    reader.damaged(key + " is not a 32-bit unsigned integer");
  }
  if (type == GGUF_TYPE_ARRAY) {
    type = reader.read<std::uint32_t>();
    list = {.type = type, .size = reader.read<std::uint64_t>()};
  }
  switch (type) {
    case GGUF_TYPE_UINT8:
      return reader.value<std::uint8_t, std::int64_t>(list);
    case GGUF_TYPE_INT8:
      return reader.value<std::int8_t, std::int64_t>(list);
    case GGUF_TYPE_UINT16:
      return reader.value<std::uint16_t, std::int64_t>(list);
    case GGUF_TYPE_INT16:
      return reader.value<std::int16_t, std::int64_t>(list);
    case GGUF_TYPE_UINT32:
      return reader.value<std::uint32_t, std::int64_t>(list);
    case GGUF_TYPE_INT32:
      return reader.value<std::int32_t, std::int64_t>(list);
    case GGUF_TYPE_UINT64:
    case GGUF_TYPE_INT64:
      return reader.value<std::int64_t>(list);
    case GGUF_TYPE_FLOAT32:
      return reader.value<float>(list);
    case GGUF_TYPE_FLOAT64:
      return reader.value<double>(list);
    case GGUF_TYPE_BOOL:
      return reader.value<std::uint8_t, bool>(list);
    case GGUF_TYPE_STRING:
      return reader.value<std::string>(list);
    default:
      reader.damaged("a metadata value has the unknown type " + std::to_string(type));
  }
}

// Reads one tensor's description, whose offset is still within the data section.
GgufTensor read_tensor(Reader& reader, const std::filesystem::path& path) {
  GgufTensor tensor{.name = reader.read<std::string>()};
  const auto rank = reader.read<std::uint32_t>();
  if (rank > GGML_MAX_DIMS) {
    reader.damaged("a tensor has " + std::to_string(rank) + " dimensions");
  }
  std::uint64_t elements = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const auto extent = reader.read<std::uint64_t>();
    if (extent == 0 || extent > kMaxExtent / elements) {
      reader.damaged("a tensor has a dimension of " + std::to_string(extent));
    }
    elements *= extent;
    tensor.shape.push_back(extent);
  }
  const auto code = reader.read<std::uint32_t>();
  if (code >= GGML_TYPE_COUNT || ggml_blck_size(static_cast<ggml_type>(code)) == 0) {
    refuse(path,
           fmt::format("has the tensor {:.64?} of type {}, which is unknown or no longer in use",
                       tensor.name, code));
  }
  const auto type = static_cast<ggml_type>(code);
  const auto block = static_cast<std::uint64_t>(ggml_blck_size(type));
  if (const std::uint64_t columns = rank == 0 ? 1 : tensor.shape[0]; columns % block != 0) {
    reader.damaged(fmt::format("the tensor {:.64?} has rows of {} weights, and {} has blocks of {}",
                               tensor.name, columns, ggml_type_name(type), block));
  }
  const auto start = reader.read<std::uint64_t>();
  if (start > kMaxExtent) {
    reader.damaged("a tensor starts at byte " + std::to_string(start));
  }
  tensor.type = code;
  tensor.offset = start;
  tensor.bytes = elements / block * ggml_type_size(type);
  return tensor;
}

template <class Value>
std::optional<Value> get(const GgufFile& file, std::string_view key, const char* expected) {
  const GgufValue* value = file.find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  if (const auto* typed = std::get_if<Value>(value)) {
    return *typed;
  }
  refuse(file.path(), "is damaged: " + std::string(key) + " is not " + expected);
}

}  // namespace

GgufFile::GgufFile(std::filesystem::path path) : path_(std::move(path)) {
  Reader reader(path_);
  if (reader.size() < 4 || reader.bytes(4) != GGUF_MAGIC) {
    refuse(path_, reader.size() == 0 ? "is empty" : "is not a GGUF file");
  }
  const auto version = reader.read<std::uint32_t>();
  if (version < 2 || version > GGUF_VERSION) {
    refuse(path_, version > 0 && version % 0x10000 == 0
                      ? "is a GGUF of the other byte order"
                      : "has the unsupported GGUF version " + std::to_string(version));
  }
  const auto tensor_count = reader.read<std::uint64_t>();
  const auto key_count = reader.read<std::uint64_t>();
  for (std::uint64_t index = 0; index < key_count; ++index) {
    const std::uint64_t start = reader.offset();
    const auto key = reader.read<std::string>();
    std::optional<GgufList> list;
    if (key.empty() || !metadata_.emplace(key, read_value(reader, key, list)).second) {
      reader.damaged("metadata key " + std::to_string(index) + " is empty or repeats another");
    }
    if (list) {
      lists_.emplace(key, *list);
    }
    layout_.keys.emplace_back(key, start);
  }
  layout_.keys_end = reader.offset();
  const auto alignment = static_cast<std::uint64_t>(
      integer(GGUF_KEY_GENERAL_ALIGNMENT).value_or(GGUF_DEFAULT_ALIGNMENT));
  if (!std::has_single_bit(alignment)) {
    reader.damaged("its alignment, " + std::to_string(alignment) + ", is not a power of two");
  }
  std::uint64_t data_size = 0;
  for (std::uint64_t index = 0; index < tensor_count; ++index) {
    const GgufTensor& tensor = tensors_.emplace_back(read_tensor(reader, path_));
    data_size = std::max(data_size, tensor.offset + tensor.bytes);
  }
  const std::uint64_t data_start = (reader.offset() + alignment - 1) / alignment * alignment;
  layout_.tensors_end = reader.offset();
  layout_.alignment = alignment;
  layout_.data_start = data_start;
  for (GgufTensor& tensor : tensors_) {
    tensor.offset += data_start;
  }
  const std::uint64_t end = data_start + data_size;
  if (tensor_count > 0 && end > reader.size()) {
    refuse(path_, "is cut short: it has " + std::to_string(reader.size()) + " of " +
                      std::to_string(end) + " bytes");
  }
}

const GgufValue* GgufFile::find(std::string_view key) const {
  const auto found = metadata_.find(key);
  return found == metadata_.end() ? nullptr : &found->second;
}

std::optional<GgufList> GgufFile::list(std::string_view key) const {
  const auto found = lists_.find(key);
  return found == lists_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<bool> GgufFile::boolean(std::string_view key) const {
  return get<bool>(*this, key, "true or false");
}

std::optional<std::int64_t> GgufFile::integer(std::string_view key) const {
  return get<std::int64_t>(*this, key, "an integer");
}

std::optional<double> GgufFile::number(std::string_view key) const {
  if (const auto* single = std::get_if<float>(find(key))) {
    return *single;
  }
  if (const auto* whole = std::get_if<std::int64_t>(find(key))) {
    return static_cast<double>(*whole);
  }
  return get<double>(*this, key, "a number");
}

std::optional<std::string> GgufFile::string(std::string_view key) const {
  return get<std::string>(*this, key, "a string");
}

std::optional<std::vector<std::int64_t>> GgufFile::integers(std::string_view key) const {
  return get<std::vector<std::int64_t>>(*this, key, "a list of integers");
}

std::optional<std::vector<std::string>> GgufFile::strings(std::string_view key) const {
  return get<std::vector<std::string>>(*this, key, "a list of strings");
}

}  // namespace nextok::model
