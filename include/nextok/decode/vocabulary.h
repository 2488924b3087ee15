#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/token.h"

namespace nextok {

namespace decoding {
struct VocabularyTables;
}

enum class TokenKind : std::uint8_t {
  text,
  control,  // Such as BOS. Its bytes are its spelling, which is no part of the text.
  unused,   // Unknown, unused or padding.
  end,      // Ends a generation, and is no part of the text.
};

struct TokenInfo {
  std::string bytes;  // Need not be whole UTF-8.
  TokenKind kind = TokenKind::text;
};

// The part of a reply that a token or a piece of text is in. A marker is in the region it bounds.
// Markup is a marker that only frames the answer, such as the header of a channel.
enum class Region : std::uint8_t { visible, reasoning, tool_call, markup };

std::string_view to_string(Region region);

// The text that opens and closes each region. With no opener a region never starts, and with no
// closer it lasts to the end of the reply.
//
// A marker such as <think> that has a token of its own is that token alone: the same text in other
// tokens is ordinary text. Any other marker is found however it is split into tokens.
struct RegionMarkers {
  std::string reasoning_open;
  std::string reasoning_close;
  std::string tool_call_open;
  std::string tool_call_close;
  std::vector<std::string> markup = {};
  // The texts of more marker tokens: those that are part of a marker, or stand inside a call.
  std::vector<std::string> tokens = {};
};

struct VocabularyOptions {
  RegionMarkers markers = {};  // A control token that is one of these counts as text.
  // The tokenizer puts a space before a text, as SentencePiece does, so the first token of a new
  // text starts with a space that is no part of it.
  bool adds_space_prefix = false;
};

// All that decoding knows of a tokenizer. Build it once for a model: it never changes, threads may
// share it, and copies are cheap.
class Vocabulary {
 public:
  // With no tokens, the loops give ids and no text.
  Vocabulary();
  // Throws InputError for a marker that is not UTF-8.
  explicit Vocabulary(std::span<const TokenInfo> tokens, const VocabularyOptions& options = {});

  [[nodiscard]] std::size_t size() const;

  // An id outside the vocabulary is unused, and has no bytes.
  [[nodiscard]] TokenKind kind(Token token) const;
  [[nodiscard]] std::string_view bytes(Token token) const;

  // The bytes that a token adds to the text: none unless its kind is `text`.
  [[nodiscard]] std::string_view text(Token token) const {
    return kind(token) == TokenKind::text ? bytes(token) : std::string_view();
  }

  // Whether it is a marker's own token, or one of RegionMarkers::tokens.
  [[nodiscard]] bool is_marker(Token token) const;

  // The region that a prompt leaves open, judged by its text after its last control or end token.
  [[nodiscard]] Region region_after(std::span<const Token> prompt) const;

 private:
  friend struct decoding::VocabularyTables;

  std::shared_ptr<const decoding::VocabularyTables> tables_;
};

}  // namespace nextok
