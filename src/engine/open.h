#pragma once

#include <memory>

#include "engine/model.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// An engine for a model whose file is open already, so that a caller can size the context to a
// prompt, or refuse a request, before the weights are loaded.
Engine open(std::shared_ptr<const Model> model, const EngineOptions& options);

// The card, the tokenizer and the template of an engine that was loaded from a file.
const std::shared_ptr<const Model>& share_model(const Engine& engine);
inline const Model& model_of(const Engine& engine) { return *share_model(engine); }

}  // namespace nextok::engine
