#pragma once

#include <filesystem>
#include <functional>

#include "model/hub/name.h"
#include "model/reporter.h"

namespace nextok::model::hub {

// Callbacks that can refuse a model, by throwing, before its weights are downloaded.
struct Checks {
  std::function<void(const std::filesystem::path& folder)> config;  // Once it has config.json.
  std::function<void()> gguf;                                       // If the model is a GGUF file.
};

// The GGUF file or the checkpoint's folder in the Hugging Face cache. Uses the network only if the
// cache cannot show that it holds the whole model.
std::filesystem::path fetch(const Name& name, const Checks& checks, const Reporter& reporter);

}  // namespace nextok::model::hub
