// Takes the place of the files that use llama.cpp, in a build without it.

#include "bench/benchmarks.h"
#include "bench/llama_peer.h"

namespace nextok::bench {

TimePick llama_pick(const SamplingSettings& /*settings*/) { return {}; }

Encode llama_tokenizer(const std::filesystem::path& /*gguf*/) { return {}; }

void add_llama(cli::Command& /*bench*/) {}

}  // namespace nextok::bench
