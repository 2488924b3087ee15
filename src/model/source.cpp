#include "model/source.h"

#include <fmt/format.h>

#include <fstream>
#include <string>
#include <system_error>

#include "model/hub/fetch.h"
#include "model/hub/name.h"
#include "model/import/importer.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

void require_gguf(const fs::path& path) {
  constexpr std::string_view kMagic = "GGUF";
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw InputError(fmt::format("model '{}' cannot be read", path.string()));
  }
  std::string start(kMagic.size(), '\0');
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start != kMagic) {
    const bool checkpoint = path.extension() == ".safetensors" || path.extension() == ".json";
    throw InputError(fmt::format("model '{}' is not a GGUF file{}", path.string(),
                                 checkpoint ? "; for a checkpoint, name its folder" : ""));
  }
}

// Such as llama3.2:1b, or that with its registry before it.
bool is_ollama_name(std::string_view name) {
  if (name.starts_with("ollama.com/") || name.starts_with("registry.ollama.ai/")) {
    return true;
  }
  return !name.empty() && name.find('/') == std::string_view::npos && !name.ends_with(".gguf") &&
         !name.ends_with(".safetensors");
}

// A local path wins over a hub name that is spelled the same.
fs::path locate(std::string_view name, const hub::Checks& checks, const Reporter& reporter) {
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (fs::is_directory(status)) {
    return name;
  }
  if (fs::is_regular_file(status)) {
    checks.gguf();
    return name;
  }
  if (const auto hub_name = hub::parse_name(name)) {
    return hub::fetch(*hub_name, checks, reporter);
  }
  throw InputError(fmt::format(
      "model '{}': {}; {}", hub::printable(name), error ? error.message() : "not a file or folder",
      is_ollama_name(name)
          ? "Ollama's library is not read, so name the model's repository on the Hugging Face hub, "
            "as in bartowski/Llama-3.2-1B-Instruct-GGUF:Q4_K_M"
          : "expected a GGUF file, a checkpoint's folder, or on the Hugging Face hub owner/name, "
            "owner/name:Q4_K_M or owner/name:file.gguf"));
}

}  // namespace

fs::path resolve(std::string_view name, std::optional<WeightType> weights,
                 const Reporter& reporter) {
  const auto refuse_weights = [&] {
    if (weights) {
      throw InputError(fmt::format(
          "weights applies only to a safetensors checkpoint, but model '{}' is a GGUF file", name));
    }
  };
  fs::path path = locate(name, {.config = check_importable, .gguf = refuse_weights}, reporter);
  if (fs::is_directory(path)) {
    return import_checkpoint(path, weights.value_or(WeightType::q8_0), reporter);
  }
  require_gguf(path);
  return path;
}

}  // namespace nextok::model
