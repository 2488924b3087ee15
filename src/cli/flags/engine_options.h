#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "engine/model.h"
#include "nextok/engine.h"

namespace nextok::cli {

// The GGUF of a model, which is downloaded and imported if need be.
std::filesystem::path fetch(const PullArguments& source, std::vector<std::string>& warnings);

// Opens an engine with what the flags give over `options`, and warns of flags that have no effect.
Engine open_engine(const std::shared_ptr<const engine::Model>& model, const ModelArguments& given,
                   EngineOptions options, std::vector<std::string>& warnings);

}  // namespace nextok::cli
