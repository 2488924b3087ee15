#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "gguf/file.h"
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
  if (options.runtime == "llamacpp") {
    return llamacpp::load(file, options, "");
  }
  const bool automatic = options.runtime == "auto";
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
    auto fallback = llamacpp::load(file, options, unsupported.what());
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
