#pragma once

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "nextok/error.h"
#include "runtime/load_tokenizer.h"

// For the checks that need a trained model: NEXTOK_TEST_GGUF names its file, and NEXTOK_TEST_TEXT
// some prose.
namespace nextok::test {

inline std::filesystem::path named_file(const std::string& variable) {
  const char* path = std::getenv(variable.c_str());
  if (path == nullptr) {
    throw Error(variable + " is not set");
  }
  return path;
}

inline std::filesystem::path real_gguf() { return named_file("NEXTOK_TEST_GGUF"); }

inline std::vector<Token> prose(std::size_t count) {
  std::ifstream file(named_file("NEXTOK_TEST_TEXT"));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::vector<Token> tokens = runtime::load_tokenizer(gguf::File(real_gguf())).encode(text);
  if (tokens.size() < count) {
    throw Error("the text is too short");
  }
  tokens.resize(count);
  return tokens;
}

}  // namespace nextok::test
