#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/string_list.h"
#include "nextok/decode/vocabulary.h"
#include "tokenizer/definition.h"
#include "tokenizer/prompt_limits.h"
#include "tokenizer/split/added_tokens.h"

namespace nextok::tokenizer {

class CompiledRule;
class MergeTable;
class Pipeline;

struct Options {
  // Starts with BOS if the model wants it and the text does not spell it there already.
  bool add_bos = false;
  // Markers that the text spells become their tokens. Otherwise no marker's id comes.
  bool parse_special = false;
  // Even with parse_special, a marker that touches one of these stays text. They are in order.
  std::span<const ByteRange> plain = {};
  // False for the rest of a text, before which SentencePiece puts no space.
  bool starts_text = true;
  PromptLimits limits = {};
};

// Another library's tokenizer, for a vocabulary whose rules we lack.
class ForeignEncoder {
 public:
  ForeignEncoder() = default;
  ForeignEncoder(const ForeignEncoder&) = delete;
  ForeignEncoder& operator=(const ForeignEncoder&) = delete;
  virtual ~ForeignEncoder() = default;

  // The bytes of an ordinary token.
  [[nodiscard]] virtual std::string bytes(Token token) const = 0;

  // Appends the tokens of a run of text. None is a marker of `pipeline`.
  virtual void encode(const Pipeline& pipeline, std::string_view run, bool starts_text,
                      const PromptLimits& limits, std::vector<Token>& out) const = 0;
};

// A tokenizer. It finds the added tokens in a text, normalizes each run between them, splits that
// into words, and merges each word's bytes into tokens. Threads may share it.
class Pipeline {
 public:
  // Throws InputError; Unsupported if the definition needs a `foreign` and has none.
  explicit Pipeline(Definition definition, std::unique_ptr<const ForeignEncoder> foreign = {});
  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) noexcept;
  ~Pipeline();

  [[nodiscard]] std::size_t size() const { return traits_.size(); }

  // Takes any bytes. Those that have no token are dropped. Throws what the limits throw.
  [[nodiscard]] std::vector<Token> encode(std::string_view text, const Options& options = {}) const;

  // The inverse of encode(). Control tokens are spelled out, and bytes that are not UTF-8 become
  // U+FFFD.
  [[nodiscard]] std::string decode(std::span<const Token> tokens) const;

  // The text as its tokens spell it: in NFC, or with spaces for SentencePiece's kMetaspace.
  [[nodiscard]] std::string normalize(std::string_view text) const;

  // For normalized text with no markers parsed. True only where its tokens are those of its first
  // `at` bytes and then those of the rest, whatever is added after it.
  [[nodiscard]] bool can_cut(std::string_view text, std::size_t at) const;

  // These five throw InputError for an id outside the vocabulary. The bytes need not be whole
  // UTF-8; those of a control token are its spelling.
  [[nodiscard]] std::string_view bytes(Token token) const { return (*bytes_)[index_of(token)]; }
  [[nodiscard]] TokenType type(Token token) const { return traits_[index_of(token)].type; }
  [[nodiscard]] bool ends_generation(Token token) const { return traits_[index_of(token)].ends; }
  // An added token such as <|im_start|> or <think>. Added white space and letters are text.
  [[nodiscard]] bool is_marker(Token token) const { return traits_[index_of(token)].is_marker; }
  // Whether the token must never be generated: the file says so, or it is a placeholder such as
  // <unused32>.
  [[nodiscard]] bool is_suppressed(Token token) const {
    return traits_[index_of(token)].is_suppressed;
  }

  // The tokens that the model wants before and after a whole text, if any.
  [[nodiscard]] std::optional<Token> bos() const { return bos_; }
  [[nodiscard]] const std::vector<Token>& prepended() const { return prepended_; }
  [[nodiscard]] const std::vector<Token>& appended() const { return appended_; }

  // It has all three markers for filling in or none.
  [[nodiscard]] const NamedTokens& named() const { return named_; }

  // True where encode() puts a space before the text, as SentencePiece does, so that the first
  // token of a new text has a leading space that is no part of it.
  [[nodiscard]] bool adds_space_prefix() const { return space_prefix_ != SpacePrefix::none; }

  // What decoding needs.
  [[nodiscard]] Vocabulary vocabulary(const RegionMarkers& markers = {}) const;

 private:
  class Encoding;

  struct Traits {
    TokenType type = TokenType::normal;
    bool ends = false;
    bool is_marker = false;
    bool is_suppressed = false;
  };

  [[nodiscard]] std::size_t index_of(Token token) const;
  std::vector<bool> add_tokens(const Definition& definition);
  void index_added_tokens(const Definition& definition);
  void append_normalized(std::string_view text, std::string& out) const;

  std::unique_ptr<const ForeignEncoder> foreign_;
  std::unique_ptr<base::StringList> bytes_;  // On the heap, since table_ points to it.
  std::vector<Traits> traits_;
  std::size_t longest_token_ = 1;
  AddedTokens raw_tokens_;
  AddedTokens normalized_tokens_;
  std::unique_ptr<const CompiledRule> rule_;  // Null for SentencePiece.
  std::unique_ptr<const MergeTable> table_;   // Null if there is a foreign_.
  Alphabet alphabet_;
  bool nfc_;
  SpacePrefix space_prefix_;
  NamedTokens named_;
  std::optional<Token> bos_;
  std::vector<Token> prepended_;
  std::vector<Token> appended_;
};

// Encodes texts that continue another. It keeps the tokenizer alive.
inline auto continuation_encoder(std::shared_ptr<const Pipeline> pipeline) {
  return [pipeline = std::move(pipeline)](std::string_view text) {
    return pipeline->encode(text, {.starts_text = false});
  };
}

}  // namespace nextok::tokenizer
