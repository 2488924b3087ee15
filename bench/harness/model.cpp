#include "bench/harness/model.h"

#include <set>
#include <utility>

namespace nextok::bench {

void add_runtime_flags(const cli::Command& command, cli::ModelArguments& out) {
  cli::add_model(command, out, {"weights", "runtime", "kv", "threads", "context", "gpu_layers"});
}

void add_engine_flags(cli::Command& command, cli::ModelArguments& out) {
  cli::add_model(command, out);
  command.remove("--parallel");
  command.remove("--chat-template");
}

std::filesystem::path find_gguf(const cli::ModelArguments& flags) {
  return cli::ModelLoader(flags).pull();
}

runtime::Options runtime_options(const cli::ModelArguments& flags) {
  const EngineOptions given = cli::ModelLoader(flags).options();
  return {.threads = given.threads,
          .gpu_layers = given.gpu_layers,
          .cancel = given.cancel,
          .runtime = given.runtime,
          .kv = given.kv};
}

EngineFactory::EngineFactory(const cli::ModelArguments& flags)
    : loader_(flags), model_(loader_.open_model()) {}

Engine EngineFactory::open(const EngineOptions& options) {
  Engine engine = loader_.open_engine(model_, options);
  summary_ = engine.info().summary;
  return engine;
}

void EngineFactory::add_warnings(const std::vector<std::string>& warnings) {
  loader_.warnings().insert(loader_.warnings().end(), warnings.begin(), warnings.end());
}

void EngineFactory::log_warnings() {
  std::set<std::string> printed;
  for (const std::string& warning : std::exchange(loader_.warnings(), {})) {
    if (printed.insert(warning).second) {
      cli::warn(warning);
    }
  }
}

void EngineFactory::log_summary() const { cli::log(summary_); }

}  // namespace nextok::bench
