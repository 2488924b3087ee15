#include "bench/made_up_vocabulary.h"

#include <random>
#include <string>

namespace nextok::bench {

std::vector<TokenInfo> made_up_tokens(std::size_t size) {
  std::mt19937 random(1);
  std::vector<TokenInfo> tokens(size);
  for (std::size_t id = 0; id < size; ++id) {
    std::string& bytes = tokens[id].bytes;
    bytes.append(random() % 2, ' ');
    for (auto letters = 2 + random() % 7; letters > 0; --letters) {
      bytes += static_cast<char>('a' + random() % 26);
    }
    bytes.append(random() % 100 == 0 ? 1 : 0, '\n');
    if (id + 256 >= size) {
      tokens[id].kind = id + 224 < size ? TokenKind::control : TokenKind::unused;
    }
  }
  return tokens;
}

}  // namespace nextok::bench
