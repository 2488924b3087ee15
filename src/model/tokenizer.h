#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/gguf_file.h"
#include "nextok/error.h"
#include "nextok/token.h"

struct llama_model;

namespace nextok::model {

enum class TokenKind : std::uint8_t {
  normal,
  byte,          // One raw byte, in a vocabulary that falls back on those.
  control,       // A marker such as BOS, which is no part of the text.
  user_defined,  // An added token that is text, such as <think>.
  unknown,       // What stands for text that the vocabulary cannot spell.
  unused,        // Padding: the model was never trained to emit it.
};

// Bounds the work of turning a text into a prompt.
struct PromptLimits {
  // ContextExceeded is thrown once a long text is known not to fit. One that is only a little too
  // long may get through, so the caller still checks the result. 0 is no limit.
  std::size_t context = 0;
  const std::atomic<bool>* cancel = nullptr;  // Cancelled is thrown soon after it is set.

  // Throws if unfinished work, which has made `tokens` so far, should stop.
  void check(std::size_t tokens) const;
};

struct EncodeOptions {
  // Starts with BOS if the model wants it and the text does not spell it there already.
  bool add_bos = false;
  // Control tokens that the text spells become those tokens. User-defined ones always do.
  bool parse_special = false;
  // False for the rest of a text, before which SentencePiece puts no space.
  bool starts_text = true;
  PromptLimits limits = {};
};

// The markers of a fill-in-the-middle prompt, each of which comes before its part.
struct InfillTokens {
  Token prefix = 0;
  Token suffix = 0;
  Token middle = 0;
};

// The tokens that the file names for these roles, whether or not the model wants them added.
struct NamedTokens {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> pad;
  std::optional<Token> unk;
  std::optional<Token> sep;
  std::optional<Token> mask;
};

// A model's vocabulary, loaded without its weights. Threads may share it.
class Tokenizer {
 public:
  // `end_tokens` end a generation, beside those that the file names. Throws InputError.
  explicit Tokenizer(const GgufFile& file, std::span<const Token> end_tokens = {});

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  // Throws InputError for text that the tokenizer cannot take, and what the limits throw.
  [[nodiscard]] std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;

  // The inverse of encode(). Control tokens are spelled out, and bytes that are not UTF-8 become
  // U+FFFD.
  [[nodiscard]] std::string decode(std::span<const Token> tokens) const;

  // True only where it is certain that the text's tokens are those of its first `at` bytes and
  // then those of the rest, whatever is added after it.
  [[nodiscard]] bool can_cut(std::string_view text, std::size_t at) const;

  // The text as encode() sees it: in NFC, for a tokenizer that asks for that.
  [[nodiscard]] std::string normalize(std::string_view text) const;

  // These four throw InputError for an id outside the vocabulary. The bytes need not be whole
  // UTF-8; those of a control token are its spelling.
  [[nodiscard]] std::string_view bytes(Token token) const { return entry(token).bytes; }
  [[nodiscard]] TokenKind kind(Token token) const { return entry(token).kind; }
  [[nodiscard]] bool ends_generation(Token token) const { return entry(token).ends_generation; }
  // Whether the token must never be generated: the file says so, or it is a placeholder such as
  // <unused32>.
  [[nodiscard]] bool is_suppressed(Token token) const { return entry(token).is_suppressed; }

  // The token that the model wants at the start of a sequence, if any.
  [[nodiscard]] std::optional<Token> bos() const { return bos_; }

  [[nodiscard]] const NamedTokens& named() const { return named_; }

  // Nothing unless the model has all three. Their kind is `control`, whatever the file says.
  [[nodiscard]] const std::optional<InfillTokens>& infill() const { return infill_; }

  // True where encode() puts a space before the text, as SentencePiece does, so that the first
  // token of a new text has a leading space that is no part of it.
  [[nodiscard]] bool drops_leading_space() const { return drops_leading_space_; }

  // For llama.cpp's own calls that take a vocabulary. It has no weights.
  [[nodiscard]] const std::shared_ptr<const llama_model>& llama() const { return model_; }

 private:
  struct Entry {
    std::string bytes;
    TokenKind kind = TokenKind::normal;
    bool ends_generation = false;
    bool is_suppressed = false;
  };

  [[nodiscard]] const Entry& entry(Token token) const;
  [[nodiscard]] std::vector<Token> split(std::string_view text, const EncodeOptions& options) const;
  [[nodiscard]] std::vector<Token> encode_between_markers(std::span<const Token> tokens,
                                                          const PromptLimits& limits) const;
  void assign_roles(const GgufFile& file, std::span<const Token> end_tokens);

  std::shared_ptr<const llama_model> model_;
  std::vector<Entry> entries_;
  std::vector<Token> false_markers_;  // Ordinary tokens that llama.cpp parses as control tokens.
  std::size_t longest_token_ = 1;
  std::optional<Token> bos_;
  NamedTokens named_;
  std::optional<InfillTokens> infill_;
  bool drops_leading_space_ = false;
  bool wants_nfc_ = false;
  bool cuts_between_words_ = false;
};

}  // namespace nextok::model
