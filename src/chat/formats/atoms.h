#pragma once

// Compares and cuts a template's texts without splitting a tag, a word or a character.

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::chat {

constexpr bool is_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

constexpr bool is_word_byte(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         (byte >= '0' && byte <= '9') || byte == '_';
}

std::string_view trimmed(std::string_view text);
std::string without_spaces(std::string_view text);
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

// An atom is a special token, a tag such as <think> or [ARGS], a placeholder, a word, or any other
// character. Special tokens count as tags.
class Atoms {
 public:
  using Tokens = std::set<std::string, std::less<>>;

  explicit Atoms(Tokens special_tokens = {});

  [[nodiscard]] std::vector<std::string_view> split(std::string_view text) const;
  [[nodiscard]] bool is_tag(std::string_view atom) const;
  [[nodiscard]] std::vector<std::string_view> tags(std::string_view text) const;
  // Those inside a tag too.
  [[nodiscard]] std::vector<std::string_view> special_tokens(std::string_view text) const;

  // Each gives a part of its first argument.
  [[nodiscard]] std::string_view common_start(std::string_view text, std::string_view other) const;
  [[nodiscard]] std::string_view common_end(std::string_view text, std::string_view other) const;
  // These keep white space that is part of a special token.
  [[nodiscard]] std::string_view trim_start(std::string_view text) const;
  [[nodiscard]] std::string_view trim_end(std::string_view text) const;
  // As trim_start(), but a channel's header may have to start with a space before a word.
  [[nodiscard]] std::string_view trim_header(std::string_view text) const {
    return text.size() > 1 && text[0] == ' ' && is_word_byte(text[1]) ? text : trim_start(text);
  }
  [[nodiscard]] std::string_view trim(std::string_view text) const {
    return trim_start(trim_end(text));
  }

 private:
  [[nodiscard]] std::size_t token_size(std::string_view text) const;
  [[nodiscard]] std::size_t atom_size(std::string_view text) const;

  Tokens tokens_;
  std::set<std::size_t, std::greater<>> token_sizes_;
};

// The part of a text before one of its atoms, from it on, and up to its end.
inline std::string_view before(std::string_view text, std::string_view atom) {
  return text.substr(0, static_cast<std::size_t>(atom.data() - text.data()));
}
inline std::string_view from(std::string_view text, std::string_view atom) {
  return text.substr(before(text, atom).size());
}
inline std::string_view through(std::string_view text, std::string_view atom) {
  return text.substr(0, before(text, atom).size() + atom.size());
}

}  // namespace nextok::chat
