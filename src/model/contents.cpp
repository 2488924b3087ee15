#include "model/contents.h"

#include <map>
#include <string_view>
#include <variant>

#include "base/hash.h"
#include "model/gguf_parts.h"
#include "model/import/keys.h"

namespace nextok::model {
namespace {

bool can_change_text(std::string_view key) {
  if (key.starts_with("general.")) {
    // llama.cpp's tokenizer knows some models by their name.
    return key == "general.architecture" || key == "general.name" ||
           key.starts_with(kStandardCardPrefix);
  }
  // Of the templates, only those in use count, and the caller knows which they are.
  return !key.starts_with("split.") && !key.starts_with("quantize.") && key != kImportVersionKey &&
         !key.starts_with("tokenizer.chat_template");
}

}  // namespace

Contents read_contents(const GgufFile& first) {
  Contents contents;
  std::multimap<std::string_view, std::pair<std::size_t, const GgufTensor*>> by_name;
  const auto add_part = [&](const GgufFile& part) {
    for (const GgufTensor& tensor : part.tensors()) {
      by_name.emplace(tensor.name, std::pair(contents.files.size(), &tensor));
    }
    contents.files.push_back(part.path());
  };
  add_part(first);
  const std::vector<GgufFile> others = later_parts(first);
  for (const GgufFile& part : others) {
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

}  // namespace nextok::model
