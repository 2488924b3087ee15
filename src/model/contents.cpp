#include "model/contents.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>
#include <variant>

#include "base/hash.h"
#include "gguf/keys.h"

namespace nextok::model {
namespace {

bool can_change_text(std::string_view key) {
  if (key.starts_with("general.")) {
    // llama.cpp's tokenizer knows some models by their name.
    return key == "general.architecture" || key == "general.name" ||
           key.starts_with(gguf::kStandardCardPrefix);
  }
  // Chat templates are left to the caller, which knows the ones in use.
  return !key.starts_with("split.") && !key.starts_with("quantize.") &&
         key != gguf::kImportVersionKey && !key.starts_with("tokenizer.chat_template");
}

}  // namespace

Contents read_contents(const gguf::File& first) {
  Contents contents = {.layout = first.layout()};
  std::multimap<std::string_view, std::pair<std::size_t, const gguf::Tensor*>> by_name;
  const auto add_part = [&](const gguf::File& part) {
    for (const gguf::Tensor& tensor : part.tensors()) {
      by_name.emplace(tensor.name, std::pair(contents.files.size(), &tensor));
    }
    contents.files.push_back(part.path());
  };
  add_part(first);
  const std::vector<gguf::File> others = gguf::later_parts(first);
  for (const gguf::File& part : others) {
    add_part(part);
  }
  base::Hasher description;
  for (const auto& [name, place] : by_name) {
    const auto& [file, tensor] = place;
    description.add(name, tensor->type, tensor->shape);
    contents.tensors.push_back({file, tensor->offset, tensor->bytes});
  }
  for (const auto& [key, value] : first.metadata()) {
    if (can_change_text(key)) {
      description.add(key);
      std::visit([&](const auto& typed) { description.add(typed); }, value);
    }
  }
  contents.description_hash = description.value();
  return contents;
}

std::vector<std::byte> header_without_supplement(const gguf::Layout& layout,
                                                 std::span<const std::byte> file) {
  std::uint64_t kept = layout.keys.size();
  while (kept != 0 && layout.keys[kept - 1].first.starts_with(gguf::kSupplementPrefix)) {
    --kept;
  }
  if (kept == layout.keys.size()) {
    return {};
  }
  const auto keys = file.first(layout.keys[kept].second);
  const auto tensors = file.subspan(layout.keys_end, layout.tensors_end - layout.keys_end);
  const std::size_t size = keys.size() + tensors.size();
  std::vector<std::byte> header((size + layout.alignment - 1) / layout.alignment *
                                layout.alignment);
  std::ranges::copy(tensors, std::ranges::copy(keys, header.begin()).out);
  constexpr std::size_t kKeyCountOffset = 16;  // After the magic, the version and the tensor count.
  std::memcpy(&header[kKeyCountOffset], &kept, sizeof kept);
  return header;
}

}  // namespace nextok::model
