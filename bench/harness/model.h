#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/flags/shared.h"
#include "runtime/runtime.h"

// Turns the model flags, which the benchmarks share with the command, into a file or an engine.
namespace nextok::bench {

// The flags of a benchmark that runs a model and drafts nothing.
void add_runtime_flags(const cli::Command& command, cli::ModelArguments& out);

// Those of one that runs an engine, and itself chooses how many sequences that has.
void add_engine_flags(cli::Command& command, cli::ModelArguments& out);

// Downloads and imports the model if it has to.
std::filesystem::path find_gguf(const cli::ModelArguments& flags);

// For a benchmark that runs the model with no engine. Ctrl-C cancels the runtime.
runtime::Options runtime_options(const cli::ModelArguments& flags);

// Opens engines for the model that the flags name, and collects the warnings of all of them.
class EngineFactory {
 public:
  explicit EngineFactory(const cli::ModelArguments& flags);

  [[nodiscard]] const Model& model() const { return model_; }

  Engine open(const EngineOptions& options = {});
  void add_warnings(const std::vector<std::string>& warnings);

  // Both write to standard error. A warning that several engines gave is printed once.
  void log_warnings();
  void log_summary() const;

 private:
  cli::ModelLoader loader_;
  Model model_;
  std::string summary_;  // Of the engine that was opened last.
};

}  // namespace nextok::bench
