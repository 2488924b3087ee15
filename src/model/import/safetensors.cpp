#include "model/import/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/binary_reader.h"
#include "model/import/common.h"
#include "nextok/half.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

// A header takes about 100 bytes a tensor, and a model with experts has some tens of thousands.
constexpr std::uint64_t kMaxHeaderBytes = std::uint64_t{16} << 20U;

[[noreturn]] void reject(const fs::path& file, const std::string& fault) {
  throw InputError(fmt::format("{} is not a whole safetensors file: {}", file.string(), fault));
}

bool is_size_list(const Json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(),
                                         [](const Json& n) { return n.is_number_unsigned(); });
}

StoredTensor::Type parse_type(const std::string& name, const Json& type) {
  if (type == "F32") {
    return StoredTensor::Type::f32;
  }
  if (type == "F16") {
    return StoredTensor::Type::f16;
  }
  if (type == "BF16") {
    return StoredTensor::Type::bf16;
  }
  refuse_import(fmt::format("the tensor {} of type {}", excerpt(name), excerpt(type)));
}

std::uint64_t bytes_per_value(StoredTensor::Type type) {
  return type == StoredTensor::Type::f32 ? 4 : 2;
}

bool shape_fills_bytes(const StoredTensor& tensor) {
  std::uint64_t bytes = bytes_per_value(tensor.type);
  for (const std::uint64_t extent : tensor.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      return false;
    }
  }
  return bytes == tensor.bytes;
}

StoredTensor parse_entry(const fs::path& file, const std::string& name, const Json& entry,
                         std::uint64_t data_start, std::uint64_t data_bytes) {
  const Json& shape = member(entry, "shape");
  const Json& offsets = member(entry, "data_offsets");
  if (!member(entry, "dtype").is_string() || !is_size_list(shape) || !is_size_list(offsets) ||
      offsets.size() != 2 || offsets[0].get<std::uint64_t>() > offsets[1].get<std::uint64_t>()) {
    reject(file, fmt::format("the entry of {} is {}", excerpt(name), excerpt(entry)));
  }
  const auto begin = offsets[0].get<std::uint64_t>();
  const auto end = offsets[1].get<std::uint64_t>();
  if (end > data_bytes) {
    reject(file, fmt::format("it is cut short: {} ends at byte {} of the data, which has {}",
                             excerpt(name), end, data_bytes));
  }
  StoredTensor tensor{.name = name,
                      .file = file,
                      .type = parse_type(name, entry["dtype"]),
                      .shape = shape.get<std::vector<std::uint64_t>>(),
                      .offset = data_start + begin,
                      .bytes = end - begin};
  if (!shape_fills_bytes(tensor)) {
    reject(file, fmt::format("{} has {} bytes, which is not the size of its shape {}",
                             excerpt(name), tensor.bytes, excerpt(shape)));
  }
  return tensor;
}

// The JSON at the start of a file, after its length.
std::string read_header(const fs::path& path, const base::File& file) {
  base::BinaryReader reader(
      file, fmt::format("{} is not a whole safetensors file: it has only {} bytes", path.string(),
                        file.size()));
  const auto size = reader.read<std::uint64_t>();
  if (size > reader.remaining() || size > kMaxHeaderBytes) {
    reject(path, fmt::format("its header claims {} bytes, in a file of {}", size, file.size()));
  }
  return std::string(reader.text(size));
}

// The format has the tensors fill the data exactly, which also bounds what a header can claim.
void check_layout(const fs::path& file, std::vector<StoredTensor>& tensors, std::uint64_t start,
                  std::uint64_t end) {
  std::sort(tensors.begin(), tensors.end(), [](const StoredTensor& a, const StoredTensor& b) {
    return std::pair(a.offset, a.bytes) < std::pair(b.offset, b.bytes);
  });
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset != start) {
      reject(file,
             fmt::format("{} {}", excerpt(tensor.name),
                         tensor.offset < start ? "overlaps another tensor" : "follows a gap"));
    }
    start += tensor.bytes;
  }
  if (start != end) {
    reject(file, fmt::format("{} bytes follow the last tensor", end - start));
  }
}

void add_file(const fs::path& file, StoredTensors& all) {
  const base::File opened(file, file.string());
  const std::uint64_t file_bytes = opened.size();
  const std::string text = read_header(file, opened);
  const Json header = json::parse_object(text, "the header of " + file.string());
  const std::uint64_t data_start = sizeof(std::uint64_t) + text.size();
  std::vector<StoredTensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") {
      tensors.push_back(parse_entry(file, name, entry, data_start, file_bytes - data_start));
    }
  }
  check_layout(file, tensors, data_start, file_bytes);
  for (const StoredTensor& tensor : tensors) {
    if (const auto [other, added] = all.emplace(tensor.name, tensor); !added) {
      throw InputError(fmt::format("the tensor {} is in both {} and {}", excerpt(tensor.name),
                                   other->second.file.string(), file.string()));
    }
  }
}

std::set<std::string> shard_names(const fs::path& index_path) {
  const Json index = json::read_object(index_path);
  const json::Fields fields(index, index_path.string());
  if (!fields["weight_map"].is_object()) {
    fields.reject("weight_map", "an object");
  }
  std::set<std::string> names;
  for (const Json& shard : fields["weight_map"]) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!name.ends_with(".safetensors") ||
        std::any_of(name.begin(), name.end(),
                    [](unsigned char c) { return c == '/' || c < ' '; })) {
      throw InputError(fmt::format("{}: the shard {} is not a .safetensors file in the same folder",
                                   index_path.string(), excerpt(shard)));
    }
    names.insert(name);
  }
  return names;
}

}  // namespace

StoredTensors list_tensors(const fs::path& folder) {
  const fs::path single = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  StoredTensors tensors;
  std::error_code ignored;
  if (fs::exists(single, ignored)) {
    add_file(single, tensors);
  } else if (fs::exists(index, ignored)) {
    for (const std::string& name : shard_names(index)) {
      add_file(folder / name, tensors);
    }
  } else {
    refuse_import(folder.string() + ", which has no model.safetensors and no index of shards");
  }
  return tensors;
}

TensorReader::TensorReader(const StoredTensor& tensor)
    : type_(tensor.type),
      file_(tensor.file, tensor.file.string()),
      start_(tensor.offset),
      offset_(tensor.offset) {}

void TensorReader::seek(std::uint64_t index) { offset_ = start_ + index * bytes_per_value(type_); }

template <class Stored>
void TensorReader::read_as(std::span<Stored> values) {
  file_.read(offset_, std::as_writable_bytes(values));
  offset_ += values.size_bytes();
}

template <class Half>
void TensorReader::read_widened(std::span<float> values) {
  std::vector<Half> halves(values.size());
  read_as(std::span(halves));
  std::transform(halves.begin(), halves.end(), values.begin(), [](Half h) { return widen(h); });
}

void TensorReader::read(std::span<float> values) {
  switch (type_) {
    case StoredTensor::Type::f32:
      read_as(values);
      break;
    case StoredTensor::Type::f16:
      read_widened<Float16>(values);
      break;
    case StoredTensor::Type::bf16:
      read_widened<BFloat16>(values);
      break;
  }
}

}  // namespace nextok::model
