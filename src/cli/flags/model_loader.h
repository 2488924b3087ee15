#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/flags/option_flags.h"
#include "nextok/engine.h"

namespace nextok::cli {

// What applies wherever a model runs.
struct ModelArguments {
  std::string name = "HuggingFaceTB/SmolLM2-360M-Instruct";
  GivenFlags flags;  // The options of loading.
};

// As in 724 MB.
std::string format_size(std::uint64_t bytes);

// Opens the model that the flags name, with progress on the console and Ctrl-C to cancel.
class ModelLoader {
 public:
  // Refuses bad flags, before a download that may take minutes.
  explicit ModelLoader(const ModelArguments& arguments);

  // What the flags say. `context` is 0 unless it was given.
  [[nodiscard]] const EngineOptions& options() const { return options_; }

  [[nodiscard]] std::filesystem::path pull() const;
  Model open_model();

  // `suggested` has the command's own choice for each option that no flag gives.
  Engine open_engine(const Model& model, const EngineOptions& suggested = {});

  // They wait here, so that a command which is refused prints nothing but the cause.
  [[nodiscard]] std::vector<std::string>& warnings() { return warnings_; }

 private:
  EngineOptions with_warnings_kept(EngineOptions options);

  std::string name_;
  LoadOptions given_;
  EngineOptions options_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::cli
