#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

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

  // `chat_template` is Jinja source that replaces the file's templates. Throws InputError for a
  // file that is missing, damaged or not a language model.
  explicit ModelData(const std::filesystem::path& gguf,
                     const std::optional<std::string>& chat_template = {});

  [[nodiscard]] const ModelInfo& info() const { return info_; }
  [[nodiscard]] const model::Contents& contents() const { return contents_; }
  [[nodiscard]] const model::Card& card() const { return card_; }
  // The card's sampling settings, whose source is Source::model.
  [[nodiscard]] const PickSettings& settings() const { return settings_; }
  [[nodiscard]] const tokenizer::Pipeline& tokenizer() const { return *tokenizer_; }
  [[nodiscard]] const chat::RendererOptions& templates() const { return templates_; }
  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] const chat::ConstraintFactory& constraints() const { return constraints_; }

  // The templates are parsed on first use, so that a model whose template is missing or broken
  // still serves raw prompts. For such a model, this throws InputError.
  [[nodiscard]] const chat::PromptRenderer& renderer() const;

 private:
  ModelData(const gguf::File& file, const std::optional<std::string>& chat_template);

  model::Contents contents_;
  model::Card card_;
  PickSettings settings_;
  std::shared_ptr<const tokenizer::Pipeline> tokenizer_;  // A request's constraints share it.
  ModelInfo info_;
  chat::RendererOptions templates_;
  Vocabulary vocabulary_;
  chat::ConstraintFactory constraints_;
  mutable std::once_flag templates_parsed_;
  mutable std::optional<chat::PromptRenderer> renderer_;
  mutable std::string template_error_;
};

}  // namespace nextok::engine
