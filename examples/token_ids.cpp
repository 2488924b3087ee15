// token_ids TOKENIZER TEXT prints the text's token ids, and what they decode to.

#include <nextok/tokenizer.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: token_ids TOKENIZER TEXT\n";
    return 2;
  }
  const nextok::Tokenizer tokenizer(argv[1]);
  const std::vector<nextok::Token> ids = tokenizer.encode(argv[2], {.add_special = true});
  for (const nextok::Token id : ids) {
    std::cout << id << ' ';
  }
  std::cout << '\n' << tokenizer.decode(ids) << '\n';
} catch (const nextok::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
