#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "chat/reply/constraints.h"
#include "model/card.h"
#include "model/contents.h"
#include "model/gguf_file.h"
#include "model/tokenizer.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::engine {

// All of a GGUF model but its weights. Threads may share it.
class Model {
 public:
  // `chat_template` is Jinja source that replaces the file's templates. Throws InputError for a
  // file that is missing, damaged or not a language model.
  explicit Model(const std::filesystem::path& gguf);
  Model(const std::filesystem::path& gguf, const std::optional<std::string>& chat_template);

  [[nodiscard]] const std::filesystem::path& path() const { return contents_.files.front(); }
  [[nodiscard]] const model::Contents& contents() const { return contents_; }
  [[nodiscard]] const model::Card& card() const { return card_; }
  [[nodiscard]] const model::Tokenizer& tokenizer() const { return tokenizer_; }
  [[nodiscard]] const std::optional<std::string>& chat_template() const { return chat_template_; }
  // The template for a request that has tools, if the model has one apart.
  [[nodiscard]] const std::optional<std::string>& tool_template() const { return tool_template_; }
  // The template's variables that hold a special token, such as bos_token.
  [[nodiscard]] const std::map<std::string, std::string>& template_tokens() const {
    return template_tokens_;
  }
  [[nodiscard]] const RegionMarkers& markers() const { return markers_; }
  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] std::size_t trained_context() const { return trained_context_; }
  [[nodiscard]] const chat::ConstraintFactory& constraints() const { return constraints_; }

 private:
  Model(const model::GgufFile& file, const std::optional<std::string>& chat_template);

  model::Contents contents_;
  model::Card card_;
  model::Tokenizer tokenizer_;
  std::optional<std::string> tool_template_;
  std::optional<std::string> chat_template_;
  std::map<std::string, std::string> template_tokens_;
  RegionMarkers markers_;
  Vocabulary vocabulary_;
  std::size_t trained_context_;
  chat::ConstraintFactory constraints_;
};

}  // namespace nextok::engine
