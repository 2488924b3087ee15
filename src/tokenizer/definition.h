#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/string_list.h"
#include "gguf/format.h"
#include "nextok/error.h"
#include "nextok/token.h"
#include "tokenizer/split/rules.h"

namespace nextok::tokenizer {

using gguf::TokenType;

// SentencePiece's spelling of a space.
inline constexpr std::string_view kMetaspace = "\u2581";

// How a vocabulary spells the bytes of its ordinary tokens.
enum class Alphabet : std::uint8_t {
  byte_level,     // Each byte is a printable character, as in GPT-2. Merging starts from bytes.
  sentencepiece,  // Text, with kMetaspace for a space. Merging starts from characters.
};

// Where a space is put before the text. A run is the text between two added tokens.
enum class SpacePrefix : std::uint8_t {
  none,
  always,        // Before each run.
  unless_space,  // Before each run that does not start with one.
  first,         // The same, for the text's first run alone.
};

// The bits of an added token's options. Imported files store them.
inline constexpr int kStripsLeft = 1;  // The token swallows the white space on that side.
inline constexpr int kStripsRight = 2;
inline constexpr int kNormalized = 4;  // It is sought after the others, once a run has its prefix.
inline constexpr int kNeedsSpace = 8;  // It matches only with a space before it, and takes that.
inline constexpr int kUnescaped = 16;  // Each kMetaspace in its spelling matches a space.

// The tokens that a file names for these roles, whether or not the model wants them added.
struct NamedTokens {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> pad;
  std::optional<Token> unk;
  std::optional<Token> sep;
  std::optional<Token> mask;
  // The markers of a fill-in-the-middle prompt, each of which comes before its part.
  std::optional<Token> infill_prefix;
  std::optional<Token> infill_suffix;
  std::optional<Token> infill_middle;
  std::optional<Token> infill_file;  // Before the name and the text of each file of a repository.
};

// What a tokenizer's files say, in terms that are the same for every format.
struct Definition {
  std::string origin;  // Names the list of tokens in errors.
  // What we do not implement, such as an unknown splitting rule. Empty for nothing.
  std::string unsupported;

  Alphabet alphabet = Alphabet::byte_level;
  base::StringList spellings;  // By id. An id that has no token is empty and unused.
  std::vector<TokenType> types;
  std::map<Token, int> added_options;

  base::StringList merges;      // "left right", best first.
  std::vector<float> scores;    // Where there are no merges, any pair makes the best-scoring token.
  bool checks_merges = false;   // A merge that makes no token is an error, and is not skipped.
  bool ignores_merges = false;  // A word that is a token is taken whole.

  const SplitRule* rule = nullptr;  // SentencePiece has none.
  bool nfc = false;
  SpacePrefix space_prefix = SpacePrefix::none;

  NamedTokens named;
  bool adds_bos = false;
  bool settings_add_bos =
      false;  // The same, from tokenizer_config.json. An import keeps them apart.
  // What else a whole text is to start and to end with, as GLM's [gMASK] and <sop>.
  std::vector<Token> prepended;
  std::vector<Token> appended;
  std::vector<Token> end_tokens;
  std::vector<Token> suppressed;
  std::string chat_templates;  // Their sources, joined. They show which tokens are in use.
};

// A sound tokenizer has a feature that we could only approximate.
class Unsupported : public InputError {
 public:
  explicit Unsupported(const std::string& feature) : InputError(std::string(kStart) + feature) {}

  [[nodiscard]] std::string feature() const { return what() + kStart.size(); }

 private:
  static constexpr std::string_view kStart = "nextok does not support ";
};

// Appends the bytes of an ordinary token. Returns false for a spelling that is outside the
// alphabet: such a token decodes as it is spelled, and no text is encoded as it.
bool append_bytes(Alphabet alphabet, std::string_view spelling, std::string& out);

// Appends the text, with a space for each kMetaspace.
void append_unescaped(std::string_view text, std::string& out);

// The value of a spelling such as <0x0A>.
std::optional<char> byte_named(std::string_view spelling);

}  // namespace nextok::tokenizer
