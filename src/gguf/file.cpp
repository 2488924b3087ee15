#include "gguf/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/binary_reader.h"
#include "nextok/error.h"

namespace nextok::gguf {
namespace {

// Far more bytes than any tensor has, and small enough that sums of a few cannot overflow.
constexpr std::uint64_t kMaxExtent = std::uint64_t{1} << 56U;
constexpr std::uint64_t kMaxReserved = 1U << 20U;  // A list's count may be damaged.

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& why) {
  throw InputError("model file " + path.string() + " " + why);
}

[[noreturn]] void damaged(const std::filesystem::path& path, const std::string& why) {
  refuse(path, "is damaged: " + why);
}

std::string_view read_string(base::BinaryReader& reader) {
  return reader.text(reader.read<std::uint64_t>());
}

Value read_strings(base::BinaryReader& reader, const std::optional<List>& list) {
  if (!list) {
    return std::string(read_string(reader));
  }
  reader.require(list->size, sizeof(std::uint64_t));
  base::StringList strings;
  strings.reserve(std::min(list->size, kMaxReserved));
  for (std::uint64_t index = 0; index < list->size; ++index) {
    strings.push_back(read_string(reader));
  }
  return strings;
}

// One number, or a list of them.
template <class Stored, class Kept = Stored>
Value read_numbers(base::BinaryReader& reader, const std::optional<List>& list) {
  if (!list) {
    return static_cast<Kept>(reader.read<Stored>());
  }
  reader.require(list->size, sizeof(Stored));
  std::vector<Kept> values;
  values.reserve(std::min(list->size, kMaxReserved));
  for (std::uint64_t index = 0; index < list->size; ++index) {
    values.push_back(static_cast<Kept>(reader.read<Stored>()));
  }
  return values;
}

Value read_value(base::BinaryReader& reader, const std::filesystem::path& path,
                 const std::string& key, std::optional<List>& list) {
  auto type = ValueType{reader.read<std::uint32_t>()};
  if (key == kAlignmentKey && type != ValueType::u32) {
    damaged(path, key + " is not a 32-bit unsigned integer");
  }
  if (type == ValueType::list) {
    type = ValueType{reader.read<std::uint32_t>()};
    list = {.type = type, .size = reader.read<std::uint64_t>()};
  }
  switch (type) {
    case ValueType::u8:
      return read_numbers<std::uint8_t, std::int64_t>(reader, list);
    case ValueType::i8:
      return read_numbers<std::int8_t, std::int64_t>(reader, list);
    case ValueType::u16:
      return read_numbers<std::uint16_t, std::int64_t>(reader, list);
    case ValueType::i16:
      return read_numbers<std::int16_t, std::int64_t>(reader, list);
    case ValueType::u32:
      return read_numbers<std::uint32_t, std::int64_t>(reader, list);
    case ValueType::i32:
      return read_numbers<std::int32_t, std::int64_t>(reader, list);
    case ValueType::u64:
    case ValueType::i64:
      return read_numbers<std::int64_t>(reader, list);
    case ValueType::f32:
      return read_numbers<float>(reader, list);
    case ValueType::f64:
      return read_numbers<double>(reader, list);
    case ValueType::boolean:
      return read_numbers<std::uint8_t, bool>(reader, list);
    case ValueType::string:
      return read_strings(reader, list);
    default:
      damaged(path, "a metadata value has the unknown type " +
                        std::to_string(static_cast<std::uint32_t>(type)));
  }
}

// Reads one tensor's description, whose offset is still within the data section.
Tensor read_tensor(base::BinaryReader& reader, const std::filesystem::path& path) {
  Tensor tensor{.name = std::string(read_string(reader))};
  const auto rank = reader.read<std::uint32_t>();
  if (rank > kMaxRank) {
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
  const Blocks* blocks = find_blocks(TensorType{code});
  if (blocks == nullptr) {
    refuse(path,
           fmt::format("has the tensor {:.64?} of type {}, which is unknown or no longer in use",
                       tensor.name, code));
  }
  if (const std::uint64_t columns = rank == 0 ? 1 : tensor.shape[0];
      columns % blocks->weights != 0) {
    damaged(path, fmt::format("the tensor {:.64?} has rows of {} weights, and {} has blocks of {}",
                              tensor.name, columns, blocks->name, blocks->weights));
  }
  const auto start = reader.read<std::uint64_t>();
  if (start > kMaxExtent) {
    damaged(path, "a tensor starts at byte " + std::to_string(start));
  }
  tensor.type = blocks->type;
  tensor.offset = start;
  tensor.bytes = blocks->bytes_for(elements);
  return tensor;
}

template <class Typed>
std::optional<Typed> get(const File& file, std::string_view key, const char* expected) {
  const Value* value = file.find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  if (const auto* typed = std::get_if<Typed>(value)) {
    return *typed;
  }
  damaged(file.path(), std::string(key) + " is not " + expected);
}

}  // namespace

File::File(std::filesystem::path path) : path_(std::move(path)) {
  const base::File file(path_, "model file " + path_.string());
  base::BinaryReader reader(
      file, fmt::format("model file {} is cut short or damaged: its {} bytes end inside the header",
                        path_.string(), file.size()));
  if (file.size() < 4 || reader.text(4) != kMagic) {
    refuse(path_, file.size() == 0 ? "is empty" : "is not a GGUF file");
  }
  const auto version = reader.read<std::uint32_t>();
  if (version < 2 || version > kVersion) {
    refuse(path_, version > 0 && version % 0x10000 == 0
                      ? "is a GGUF of the other byte order"
                      : "has the unsupported GGUF version " + std::to_string(version));
  }
  const auto tensor_count = reader.read<std::uint64_t>();
  const auto key_count = reader.read<std::uint64_t>();
  for (std::uint64_t index = 0; index < key_count; ++index) {
    const std::uint64_t start = reader.offset();
    const auto key = std::string(read_string(reader));
    std::optional<List> list;
    if (key.empty() || !metadata_.emplace(key, read_value(reader, path_, key, list)).second) {
      damaged(path_, "metadata key " + std::to_string(index) + " is empty or repeats another");
    }
    if (list) {
      lists_.emplace(key, *list);
    }
    layout_.keys.emplace_back(key, start);
  }
  layout_.keys_end = reader.offset();
  const auto alignment =
      static_cast<std::uint64_t>(integer(kAlignmentKey).value_or(kDefaultAlignment));
  if (!std::has_single_bit(alignment)) {
    damaged(path_, "its alignment, " + std::to_string(alignment) + ", is not a power of two");
  }
  std::uint64_t data_size = 0;
  for (std::uint64_t index = 0; index < tensor_count; ++index) {
    const Tensor& tensor = tensors_.emplace_back(read_tensor(reader, path_));
    data_size = std::max(data_size, tensor.offset + tensor.bytes);
  }
  const std::uint64_t data_start = (reader.offset() + alignment - 1) / alignment * alignment;
  layout_.tensors_end = reader.offset();
  layout_.alignment = alignment;
  layout_.data_start = data_start;
  for (Tensor& tensor : tensors_) {
    tensor.offset += data_start;
  }
  const std::uint64_t end = data_start + data_size;
  if (tensor_count > 0 && end > file.size()) {
    refuse(path_, "is cut short: it has " + std::to_string(file.size()) + " of " +
                      std::to_string(end) + " bytes");
  }
}

const Value* File::find(std::string_view key) const {
  const auto found = metadata_.find(key);
  return found == metadata_.end() ? nullptr : &found->second;
}

std::optional<List> File::list(std::string_view key) const {
  const auto found = lists_.find(key);
  return found == lists_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<bool> File::boolean(std::string_view key) const {
  return get<bool>(*this, key, "true or false");
}

std::optional<std::int64_t> File::integer(std::string_view key) const {
  return get<std::int64_t>(*this, key, "an integer");
}

std::optional<std::string> File::string(std::string_view key) const {
  return get<std::string>(*this, key, "a string");
}

std::optional<std::vector<std::int64_t>> File::integers(std::string_view key) const {
  return get<std::vector<std::int64_t>>(*this, key, "a list of integers");
}

std::optional<base::StringList> File::strings(std::string_view key) const {
  return get<base::StringList>(*this, key, "a list of strings");
}

std::vector<File> later_parts(const File& first) {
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
  std::vector<File> parts;
  std::size_t tensors = first.tensors().size();
  for (std::int64_t index = 1; index < count; ++index) {
    const File& part = parts.emplace_back(stem + ending(index));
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

}  // namespace nextok::gguf
