#include "model/gguf_file.h"

#include <fmt/format.h>
#include <ggml.h>
#include <gguf.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "base/binary_reader.h"
#include "nextok/error.h"

namespace nextok::model {
namespace {

// Far more bytes than any tensor has, and small enough that sums of a few cannot overflow.
constexpr std::uint64_t kMaxExtent = std::uint64_t{1} << 56U;

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& why) {
  throw InputError("model file " + path.string() + " " + why);
}

[[noreturn]] void damaged(const std::filesystem::path& path, const std::string& why) {
  refuse(path, "is damaged: " + why);
}

template <class Stored>
Stored read_item(base::BinaryReader& reader) {
  if constexpr (std::is_same_v<Stored, std::string>) {
    return std::string(reader.text(reader.read<std::uint64_t>()));
  } else {
    return reader.read<Stored>();
  }
}

// One item, or a list of them.
template <class Stored, class Kept = Stored>
GgufValue read_items(base::BinaryReader& reader, const std::optional<GgufList>& list) {
  if (!list) {
    return static_cast<Kept>(read_item<Stored>(reader));
  }
  reader.require(list->size, std::min(sizeof(Stored), sizeof(std::uint64_t)));
  std::vector<Kept> values;
  values.reserve(std::min<std::uint64_t>(list->size, 1U << 20U));  // The count may be damaged.
  for (std::uint64_t index = 0; index < list->size; ++index) {
    values.push_back(static_cast<Kept>(read_item<Stored>(reader)));
  }
  return values;
}

GgufValue read_value(base::BinaryReader& reader, const std::filesystem::path& path,
                     const std::string& key, std::optional<GgufList>& list) {
  auto type = reader.read<std::uint32_t>();
  if (key == GGUF_KEY_GENERAL_ALIGNMENT && type != GGUF_TYPE_UINT32) {
    damaged(path, key + " is not a 32-bit unsigned integer");
  }
  if (type == GGUF_TYPE_ARRAY) {
    type = reader.read<std::uint32_t>();
    list = {.type = type, .size = reader.read<std::uint64_t>()};
  }
  switch (type) {
    case GGUF_TYPE_UINT8:
      return read_items<std::uint8_t, std::int64_t>(reader, list);
    case GGUF_TYPE_INT8:
      return read_items<std::int8_t, std::int64_t>(reader, list);
    case GGUF_TYPE_UINT16:
      return read_items<std::uint16_t, std::int64_t>(reader, list);
    case GGUF_TYPE_INT16:
      return read_items<std::int16_t, std::int64_t>(reader, list);
    case GGUF_TYPE_UINT32:
      return read_items<std::uint32_t, std::int64_t>(reader, list);
    case GGUF_TYPE_INT32:
      return read_items<std::int32_t, std::int64_t>(reader, list);
    case GGUF_TYPE_UINT64:
    case GGUF_TYPE_INT64:
      return read_items<std::int64_t>(reader, list);
    case GGUF_TYPE_FLOAT32:
      return read_items<float>(reader, list);
    case GGUF_TYPE_FLOAT64:
      return read_items<double>(reader, list);
    case GGUF_TYPE_BOOL:
      return read_items<std::uint8_t, bool>(reader, list);
    case GGUF_TYPE_STRING:
      return read_items<std::string>(reader, list);
    default:
      damaged(path, "a metadata value has the unknown type " + std::to_string(type));
  }
}

// Reads one tensor's description, whose offset is still within the data section.
GgufTensor read_tensor(base::BinaryReader& reader, const std::filesystem::path& path) {
  GgufTensor tensor{.name = read_item<std::string>(reader)};
  const auto rank = reader.read<std::uint32_t>();
  if (rank > GGML_MAX_DIMS) {
    damaged(path, "a tensor has " + std::to_string(rank) + " dimensions");
  }
  std::uint64_t elements = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const auto extent = reader.read<std::uint64_t>();
    if (extent == 0 || extent > kMaxExtent / elements) {
      damaged(path, "a tensor has a dimension of " + std::to_string(extent));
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
    damaged(path, fmt::format("the tensor {:.64?} has rows of {} weights, and {} has blocks of {}",
                              tensor.name, columns, ggml_type_name(type), block));
  }
  const auto start = reader.read<std::uint64_t>();
  if (start > kMaxExtent) {
    damaged(path, "a tensor starts at byte " + std::to_string(start));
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
  damaged(file.path(), std::string(key) + " is not " + expected);
}

}  // namespace

GgufFile::GgufFile(std::filesystem::path path) : path_(std::move(path)) {
  const base::File file(path_, "model file " + path_.string());
  base::BinaryReader reader(
      file, fmt::format("model file {} is cut short or damaged: its {} bytes end inside the header",
                        path_.string(), file.size()));
  if (file.size() < 4 || reader.text(4) != GGUF_MAGIC) {
    refuse(path_, file.size() == 0 ? "is empty" : "is not a GGUF file");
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
    const auto key = read_item<std::string>(reader);
    std::optional<GgufList> list;
    if (key.empty() || !metadata_.emplace(key, read_value(reader, path_, key, list)).second) {
      damaged(path_, "metadata key " + std::to_string(index) + " is empty or repeats another");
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
    damaged(path_, "its alignment, " + std::to_string(alignment) + ", is not a power of two");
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
  if (tensor_count > 0 && end > file.size()) {
    refuse(path_, "is cut short: it has " + std::to_string(file.size()) + " of " +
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

std::optional<std::string> GgufFile::string(std::string_view key) const {
  return get<std::string>(*this, key, "a string");
}

std::optional<std::vector<std::int64_t>> GgufFile::integers(std::string_view key) const {
  return get<std::vector<std::int64_t>>(*this, key, "a list of integers");
}

std::optional<std::vector<std::string>> GgufFile::strings(std::string_view key) const {
  return get<std::vector<std::string>>(*this, key, "a list of strings");
}

std::vector<GgufFile> later_parts(const GgufFile& first) {
  const std::int64_t count = first.integer("split.count").value_or(1);
  if (count <= 1) {
    return {};
  }
  const auto ending = [count](std::int64_t index) {
    return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
  };
  const std::string path = first.path().string();
  if (first.integer("split.no").value_or(0) != 0) {
    throw InputError(
        fmt::format("model file {} is a later part of a split model; name the part that ends in {}",
                    path, ending(0)));
  }
  if (!path.ends_with(ending(0))) {
    throw InputError(
        fmt::format("model file {} is the first of {} parts, so its name must end in {} for the "
                    "others to be found",
                    path, count, ending(0)));
  }
  const std::string stem = path.substr(0, path.size() - ending(0).size());
  std::vector<GgufFile> parts;
  std::size_t tensors = first.tensors().size();
  for (std::int64_t index = 1; index < count; ++index) {
    const GgufFile& part = parts.emplace_back(stem + ending(index));
    if (part.integer("split.no") != index || part.integer("split.count") != count) {
      throw InputError(fmt::format("model file {} is not part {} of {}, as its name says",
                                   part.path().string(), index + 1, count));
    }
    tensors += part.tensors().size();
  }
  if (const auto stated = first.integer("split.tensors.count");
      stated && std::cmp_not_equal(*stated, tensors)) {
    throw InputError(fmt::format(
        "the parts of model file {} do not belong together: they have {} tensors, not {}", path,
        tensors, *stated));
  }
  return parts;
}

}  // namespace nextok::model
