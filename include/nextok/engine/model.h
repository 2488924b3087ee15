#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "nextok/engine/options.h"
#include "nextok/token.h"
#include "nextok/tokenizer.h"

namespace nextok {

namespace engine {
class ModelData;
}

struct TokenizeOptions {
  bool add_bos = true;                        // Where the model wants one.
  bool parse_special = false;                 // Markers that the text spells become their tokens.
  const std::atomic<bool>* cancel = nullptr;  // Cancelled is thrown soon after it is set.
};

struct Tokenized {
  std::vector<Token> tokens = {};
  std::vector<std::string> warnings = {};  // Of text that the model will not see.
};

struct ModelInfo {
  std::filesystem::path file;  // The GGUF, or its first part.
  std::size_t trained_context = 0;
  std::optional<std::string> chat_template;
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> pad;
  bool adds_bos = false;    // A text starts with `bos`.
  bool can_infill = false;  // It has fill-in-the-middle tokens.
  // One line on how it writes calls and reasoning, and on how that was found.
  std::string reply_format = {};
};

// Downloads and imports what the caches lack of a model, and returns its GGUF. `name` is a GGUF
// file, a folder with a safetensors checkpoint, or `owner/name` or `owner/name:file.gguf` on the
// Hugging Face hub. Of the options it reads `weights`, `cancel` and the callbacks. Throws
// InputError.
std::filesystem::path pull(std::string_view name, const EngineOptions& options = {});

// As Tokenizer(path), but where the build has llama.cpp, that takes a GGUF whose tokenizer we lack.
Tokenizer load_tokenizer(const std::filesystem::path& path);

// All of a model but its weights, which is enough to prepare a request, or to refuse it, before
// they are loaded. Any thread may call it, and copies share it.
class Model {
 public:
  // The arguments are those of pull(), and `chat_template` and `reply_format` are read too.
  explicit Model(std::string_view name, const EngineOptions& options = {});

  [[nodiscard]] const ModelInfo& info() const;
  [[nodiscard]] const Vocabulary& vocabulary() const;

  [[nodiscard]] Tokenized tokenize(std::string_view text, TokenizeOptions options = {}) const;

  // Control tokens are spelled out, and bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string detokenize(std::span<const Token> tokens) const;

 private:
  friend class engine::ModelData;

  std::shared_ptr<const engine::ModelData> data_;
};

}  // namespace nextok
