#pragma once

// Arguments in any syntax are translated to JSON, a byte at a time. The reader of a reply keeps
// that JSON, and decoding holds the same JSON to the tool's schema.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/marker_set.h"
#include "grammar/parser/text_lexer.h"

namespace nextok::chat {

enum class Status : std::uint8_t { open, complete, rejected };

// What a byte comes to.
struct Translation {
  std::string json;
  bool is_string_text = false;  // It is inside a string, and not part of an escape.
};

// The JSON that the bytes which are held back may come to. It is empty if none are.
using Outcomes = std::vector<std::string>;

// Text as it stands inside a JSON string.
inline std::string escaped(std::string_view text) {
  std::string json;
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    json += code < 0x20 || byte == '"' || byte == '\\' ? grammar::escape_of(code)
                                                       : std::string(1, byte);
  }
  return json;
}

// Appends text of a string. A marker token has no place in one, but a lenient reader keeps it.
inline bool add_string_text(std::string_view text, bool is_lenient, Translation& out) {
  const std::string plain = decoding::unmarked(text);
  out.json += escaped(plain);
  out.is_string_text = text.size() == plain.size();
  return out.is_string_text || is_lenient;
}

// A string in which nothing is escaped. It runs up to any of its closers.
class RawString {
 public:
  using Match = decoding::MarkerSet::Match;

  RawString() = default;
  explicit RawString(const std::vector<std::string>& closers) : closers_(closers) {}

  // The opening quote is the caller's to write.
  Status step(Match& match, char byte, bool is_lenient, Translation& out) const {
    std::string text = std::string(closers_.text(match)) + byte;
    match = closers_.search(match, byte);
    text.resize(text.size() - match.size);
    if (!add_string_text(text, is_lenient, out)) {
      return Status::rejected;
    }
    if (!closers_.found(match)) {
      out.is_string_text = out.is_string_text && byte != decoding::kMark;
      return Status::open;
    }
    match = {};
    out.json += '"';
    out.is_string_text = false;
    return Status::complete;
  }

  [[nodiscard]] Outcomes outcomes(Match match) const {
    return match.size == 0 ? Outcomes() : Outcomes{"\"", escaped(closers_.text(match))};
  }

  [[nodiscard]] const decoding::MarkerSet& closers() const { return closers_; }

 private:
  decoding::MarkerSet closers_;
};

}  // namespace nextok::chat
