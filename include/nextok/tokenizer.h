#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "nextok/error.h"
#include "nextok/token.h"

namespace nextok {

namespace tokenizer {
class Pipeline;
}

struct EncodeOptions {
  // Adds what the model wants around a whole text, which is usually BOS or nothing. A text that
  // starts with BOS gets no second one.
  bool add_special = false;
  // Markers that the text spells, such as <|im_start|> or <think>, become their tokens. Otherwise
  // they are ordinary text, and no marker's id comes.
  bool parse_special = false;
  const std::atomic<bool>* cancel = nullptr;  // Cancelled is thrown soon after it is set.
};

// Byte-level BPE or SentencePiece, with no model. Threads may share it, and copies are cheap.
class Tokenizer {
 public:
  // `path` is a GGUF file, a tokenizer.json, a tokenizer.model, or a folder that has one of the
  // last two. Throws InputError, which names what is damaged or not supported.
  explicit Tokenizer(const std::filesystem::path& path);
  // For the engine's load_tokenizer().
  explicit Tokenizer(tokenizer::Pipeline pipeline);

  [[nodiscard]] std::size_t size() const;

  // Takes any bytes. One that the vocabulary has no token for is dropped.
  [[nodiscard]] std::vector<Token> encode(std::string_view text,
                                          const EncodeOptions& options = {}) const;

  // Markers are spelled out, and bytes that are not UTF-8 become U+FFFD. Throws InputError for an
  // id outside the vocabulary.
  [[nodiscard]] std::string decode(std::span<const Token> tokens) const;

  // The tokens that the files name for the start and the end of a text.
  [[nodiscard]] std::optional<Token> bos() const;
  [[nodiscard]] std::optional<Token> eos() const;

  // What the token loops need. Each call builds it anew, so keep the result.
  [[nodiscard]] Vocabulary vocabulary(const RegionMarkers& markers = {}) const;

  // For a TokenIndex: encodes a text that continues another, so with no BOS, space or markers.
  [[nodiscard]] std::function<std::vector<Token>(std::string_view)> continuation_encoder() const;

 private:
  std::shared_ptr<const tokenizer::Pipeline> pipeline_;
};

}  // namespace nextok
