#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

enum class Lexeme { text, print_start, tag_start, close, name, literal, symbol, end };

struct Token {
  Lexeme type;
  int line;
  std::string word;  // What a name or a symbol says, and a description of the others.
  Value value = {};  // For text and literals.
};

// With Jinja's trim_blocks and lstrip_blocks on. `line` is kept at the current line, for errors.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace nextok::chat::jinja
