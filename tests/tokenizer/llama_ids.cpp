// llama_ids GGUF prints llama.cpp's ids for each text of the standard input, a line for each. A NUL
// ends each text. Markers are parsed.

#include <iostream>
#include <vector>

#include "runtime/llamacpp/llama_model.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  const auto model =
      nextok::runtime::llamacpp::load_llama_model(nextok::gguf::File(argv[1]), params);
  for (std::string text; std::getline(std::cin, text, '\0'); std::cout << '\n') {
    const auto size = static_cast<int>(text.size());
    std::vector<llama_token> ids(3 * text.size() + 3);
    ids.resize(llama_tokenize(llama_model_get_vocab(model.get()), text.data(), size, ids.data(),
                              3 * size + 3, false, true));
    for (const llama_token id : ids) {
      std::cout << id << ' ';
    }
  }
}
