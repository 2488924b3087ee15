#include "bench/harness/model.h"

#include <set>
#include <utility>

#include "cli/flags/engine_options.h"
#include "cli/terminal/progress.h"

namespace nextok::bench {

std::filesystem::path find_gguf(const std::string& name) {
  return model::resolve(name, std::nullopt, cli::console_reporter());
}

std::filesystem::path find_gguf(const cli::ModelArguments& flags) {
  return model::resolve(flags.source.model, flags.source.weights, cli::console_reporter());
}

runtime::Options runtime_options(const cli::ModelArguments& flags) {
  return {.threads = flags.threads.value_or(0),
          .gpu_layers = flags.gpu_layers,
          .cancel = &cli::interrupt_flag(),
          .runtime = flags.runtime,
          .kv = flags.kv};
}

EngineFactory::EngineFactory(cli::ModelArguments flags)
    : flags_(std::move(flags)),
      model_(std::make_shared<const engine::Model>(cli::fetch(flags_.source, warnings_))) {}

Engine EngineFactory::open(const EngineOptions& options) {
  Engine engine = cli::open_engine(model_, flags_, options, warnings_);
  summary_ = engine.info().summary;
  return engine;
}

void EngineFactory::add_warnings(const std::vector<std::string>& warnings) {
  warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
}

void EngineFactory::log_warnings() {
  std::set<std::string> printed;
  for (const std::string& warning : std::exchange(warnings_, {})) {
    if (printed.insert(warning).second) {
      cli::warn(warning);
    }
  }
}

void EngineFactory::log_summary() const { cli::log(summary_); }

}  // namespace nextok::bench
