#pragma once

#include <filesystem>
#include <functional>

#include "model/hub/name.h"
#include "model/reporter.h"

namespace nextok::model::hub {

// The caller's chances to refuse a model, by throwing, before its weights are downloaded.
struct Checks {
  std::function<void(const std::filesystem::path& folder)> config;  // the folder has config.json
  std::function<void()> gguf;                                       // the model is a GGUF file
};

// The GGUF file or the checkpoint's folder in the Hugging Face cache. Uses the network only if the
// cache cannot show that it holds the whole model.
std::filesystem::path fetch(const Name& name, const Checks& checks, const Reporter& reporter);

}  // namespace nextok::model::hub
