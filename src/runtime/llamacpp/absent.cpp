// Takes the place of this folder's other files in a build without llama.cpp.

#include <fmt/format.h>

#include "nextok/error.h"
#include "runtime/llamacpp/llamacpp.h"

namespace nextok::runtime::llamacpp {
namespace {

[[noreturn]] void refuse_without_llama(std::string_view need) {
  throw InputError(fmt::format(
      "{}, and this build has no llama.cpp. To get one that has, use ./run in a clone of nextok or "
      "its conda package, or build with -DNEXTOK_LLAMACPP=ON",
      need));
}

}  // namespace

bool is_built() { return false; }

bool has_gpu() { return false; }

bool has_vector_kernels() { return false; }

// NOLINTBEGIN(performance-unnecessary-value-param)
std::unique_ptr<Runtime> load(const gguf::File& file, const Options& /*options*/,
                              std::string reason) {
  refuse_without_llama(reason.empty()
                           ? "runtime llamacpp is asked for"
                           : fmt::format("cannot run {}: {}", file.path().string(), reason));
}

tokenizer::Pipeline load_tokenizer(const gguf::File& /*file*/, tokenizer::Definition definition) {
  refuse_without_llama(tokenizer::Unsupported(definition.unsupported).what());
}
// NOLINTEND(performance-unnecessary-value-param)

void listen(Listener /*listener*/) {}

}  // namespace nextok::runtime::llamacpp
