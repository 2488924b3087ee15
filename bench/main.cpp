#include <algorithm>
#include <vector>

#include "bench/benchmarks.h"
#include "cli/flags/shared.h"

namespace nextok::bench {
namespace {

// In the order of the help.
void add_benchmarks(cli::Command& app) {
  cli::Command bench = cli::add_bench(app);
  bench.require_subcommand();
  for (const auto add : {add_sampler, add_llama, add_decode, add_tokenizer, add_runtime, add_kv,
                         add_complete, add_engine, add_grammar, add_phrases}) {
    add(bench);
  }
}

}  // namespace
}  // namespace nextok::bench

int main(int argc, char** argv) {
  return nextok::cli::run_main([&] {
    // Users type `nextok bench kv`, so the help and the errors are those of that line.
    std::vector<const char*> line = {"nextok", "bench"};
    line.insert(line.end(), argv + std::min(argc, 1), argv + argc);
    return nextok::cli::parse_and_run(static_cast<int>(line.size()), line.data(),
                                      nextok::bench::add_benchmarks);
  });
}
