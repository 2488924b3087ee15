#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "chat/prompt/renderer.h"
#include "chat/reply/constraints.h"
#include "gguf/file.h"
#include "model/card.h"
#include "model/contents.h"
#include "nextok/engine/model.h"
#include "tokenizer/pipeline.h"

namespace nextok::engine {

// The state behind a Model: all of a GGUF but its weights. Threads may share it.
class ModelData {
 public:
  static const ModelData& of(const Model& model) { return *model.data_; }

  // Of the options it reads chat_template and reply_format. Throws InputError for a file that is
  // missing, damaged or not a language model.
  explicit ModelData(const std::filesystem::path& gguf, const EngineOptions& options = {});

  [[nodiscard]] const ModelInfo& info() const { return info_; }
  [[nodiscard]] const model::Contents& contents() const { return contents_; }
  [[nodiscard]] const model::Card& card() const { return card_; }
  // The card's sampling settings, whose source is Source::model.
  [[nodiscard]] const PickSettings& settings() const { return settings_; }
  [[nodiscard]] const tokenizer::Pipeline& tokenizer() const { return *tokenizer_; }
  // The texts, other than the model's file, that shape a chat's prompt and its constraints.
  [[nodiscard]] const std::vector<std::string>& chat_sources() const { return chat_sources_; }
  [[nodiscard]] const chat::PromptRenderer& renderer() const { return renderer_; }
  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] const chat::ConstraintFactory& constraints() const { return constraints_; }

 private:
  ModelData(const gguf::File& file, const EngineOptions& options);

  model::Contents contents_;
  model::Card card_;
  PickSettings settings_;
  std::shared_ptr<const tokenizer::Pipeline> tokenizer_;  // A request's constraints share it.
  ModelInfo info_;
  std::vector<std::string> chat_sources_;
  chat::PromptRenderer renderer_;
  Vocabulary vocabulary_;
  chat::ConstraintFactory constraints_;
};

}  // namespace nextok::engine
