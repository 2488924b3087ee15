#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "gguf/file.h"
#include "gguf/keys.h"
#include "nextok/error.h"
#include "runtime/llamacpp/llamacpp.h"
#include "runtime/load_tokenizer.h"
#include "runtime/native/families/families.h"
#include "runtime/native/native_runtime.h"
#include "runtime/native/unsupported.h"
#include "runtime/runtime.h"
#include "tokenizer/read/read.h"

namespace nextok::runtime {
namespace {

void check_choice(std::string_view option, std::string_view value,
                  std::span<const std::string_view> choices) {
  if (std::ranges::find(choices, value) == choices.end()) {
    throw InputError(
        fmt::format("{} must be one of {}, not \"{}\"", option, fmt::join(choices, ", "), value));
  }
}

// An import writes these where llama.cpp's converter would lose a setting. llama.cpp does not read
// them, so it would run such a file as another model. Empty if the file has none.
std::string key_that_llama_cpp_ignores(const gguf::File& file) {
  if (file.find(gguf::kImportVersionKey) == nullptr) {
    return {};
  }
  const std::string architecture = file.string("general.architecture").value_or("");
  for (const char* key : {"gemma3.attention.scale", "gemma3.attention.sliding_window_pattern",
                          "llama.attention.sliding_window", "mistral3.attention.sliding_window",
                          "qwen2.attention.sliding_window", "qwen3.attention.sliding_window",
                          "qwen3moe.attention.sliding_window", "qwen3moe.expert_weights_norm",
                          "smollm3.attention.sliding_window"}) {
    if (file.find(key) != nullptr) {
      return key;
    }
  }
  // llama.cpp leaves every fourth layer of SmolLM3 unrotated, whatever the file says.
  constexpr const char* kPattern = "smollm3.attention.rope_pattern";
  if (const auto* rotates = std::get_if<std::vector<bool>>(file.find(kPattern))) {
    for (std::size_t layer = 0; layer < rotates->size(); ++layer) {
      if ((*rotates)[layer] != (layer % 4 != 3)) {
        return kPattern;
      }
    }
  }
  const std::string amplitude = architecture + ".rope.scaling.yarn_attn_factor";
  return file.find(amplitude) != nullptr ? amplitude : "";
}

// Keys that change the maths, and that llama.cpp would pass over just as silently.
void refuse_foreign_keys(const gguf::File& file) {
  for (const auto& [key, value] : file.metadata()) {
    if (key.starts_with("prism.hadamard.") || key.starts_with("gemma3.rope.global.") ||
        key.starts_with("gemma3.rope.local.")) {
      throw InputError(fmt::format(
          "{} needs the key {}, which neither runtime is known to follow; use another GGUF of this "
          "model, or give runtime llamacpp if your llama.cpp follows it",
          file.path().filename().string(), key));
    }
  }
}

// The user has not asked for llama.cpp, so its refusal alone would not explain anything.
std::unique_ptr<Runtime> fall_back(const gguf::File& file, const Options& options,
                                   const std::string& reason) {
  try {
    return llamacpp::load(file, options, reason);
  } catch (const InputError& error) {
    if (std::string_view(error.what()).find(reason) != std::string_view::npos) {
      throw;
    }
    throw InputError(fmt::format("{}, and {}", reason, error.what()));
  }
}

}  // namespace

tokenizer::Pipeline load_tokenizer(const gguf::File& file) {
  tokenizer::Definition definition = tokenizer::read_gguf(file);
  return definition.unsupported.empty() ? tokenizer::Pipeline(std::move(definition))
                                        : llamacpp::load_tokenizer(file, std::move(definition));
}

bool has_gpu() { return llamacpp::has_gpu(); }

bool is_draft_head(const std::filesystem::path& gguf) {
  const gguf::File file(gguf);
  return gguf::later_parts(file).empty() && native::is_draft_head(file);
}

std::unique_ptr<Runtime> load(const std::filesystem::path& gguf, const Options& options) {
  check_choice("runtime", options.runtime, kRuntimes);
  check_choice("kv", options.kv, kCacheTypes);
  const gguf::File file(gguf);
  gguf::later_parts(file);  // Neither runtime could use parts that this refuses.
  const std::string ignored = key_that_llama_cpp_ignores(file);
  if (options.runtime == "llamacpp") {
    if (!ignored.empty()) {
      throw InputError(
          fmt::format("runtime llamacpp would ignore the model's {}; use native", ignored));
    }
    return llamacpp::load(file, options, "");
  }
  refuse_foreign_keys(file);
  const bool automatic = options.runtime == "auto" && ignored.empty();
  if (automatic && options.gpu_layers != 0 && has_gpu()) {
    return llamacpp::load(file, options, "a GPU is in use");
  }
  if (!automatic && options.gpu_layers.value_or(0) != 0) {
    throw InputError(fmt::format("the native runtime runs on the CPU, so gpu_layers cannot be {}",
                                 *options.gpu_layers));
  }
  try {
    return native::load(file, options);
  } catch (const native::Unsupported& unsupported) {
    if (!automatic) {
      throw;
    }
    auto fallback = fall_back(file, options, unsupported.what());
    if (options.on_warning && !llamacpp::has_vector_kernels()) {
      options.on_warning(fmt::format(
          "{} will run many times slower than it could: {}, and the linked llama.cpp has no vector "
          "kernels for this CPU. Build llama.cpp with -DGGML_NATIVE=ON, and put it first in "
          "nextok's CMAKE_PREFIX_PATH; docs/guides/install.md has the commands",
          gguf.filename().string(), unsupported.what()));
    }
    return fallback;
  }
}

}  // namespace nextok::runtime
