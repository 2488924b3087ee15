// llama_app MODEL.gguf PROMPT is a llama.cpp app with nextok's sampler. It prints the same reply
// twice: through a chain, and through the direct call.

#include <llama-cpp.h>
#include <nextok/llama_sampler.h>

#include <array>
#include <iostream>
#include <string>
#include <vector>

namespace {

template <class Sample>
void print_reply(llama_context* context, std::vector<llama_token> pending, const Sample& sample) {
  const llama_vocab* vocab = llama_model_get_vocab(llama_get_model(context));
  llama_memory_clear(llama_get_memory(context), true);
  for (int step = 0; step < 12; ++step) {
    const auto count = static_cast<int>(pending.size());
    if (llama_decode(context, llama_batch_get_one(pending.data(), count)) != 0) {
      throw std::runtime_error("llama_decode failed");
    }
    pending = {sample()};
    if (llama_vocab_is_eog(vocab, pending[0])) {
      break;
    }
    std::array<char, 256> piece = {};
    std::cout.write(piece.data(),
                    llama_token_to_piece(vocab, pending[0], piece.data(), piece.size(), 0, false));
  }
  std::cout << "\n---\n";
}

void run(llama_context* context, const std::string& text) {
  const llama_vocab* vocab = llama_model_get_vocab(llama_get_model(context));
  const auto size = static_cast<int>(text.size());
  std::vector<llama_token> prompt(text.size() + 4);
  prompt.resize(llama_tokenize(vocab, text.data(), size, prompt.data(), size + 4, true, false));

  const llama_sampler_ptr chain(llama_sampler_chain_init(llama_sampler_chain_default_params()));
  llama_sampler* sampler = nextok::llama::new_sampler(
      llama_vocab_n_tokens(vocab), {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .seed = 7});
  llama_sampler_chain_add(chain.get(), sampler);
  nextok::llama::set_prompt(sampler, prompt);

  print_reply(context, prompt, [&] {
    const llama_token token = llama_sampler_sample(chain.get(), context, -1);
    nextok::llama::check(sampler);
    return token;
  });

  nextok::llama::set_prompt(sampler, prompt);
  print_reply(context, prompt, [&] {
    const llama_token token = nextok::llama::sample(sampler, context);
    return token;
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    throw std::runtime_error("usage: llama_app MODEL.gguf PROMPT");
  }
  ggml_backend_load_all();
  const llama_model_ptr model(llama_model_load_from_file(argv[1], llama_model_default_params()));
  llama_context_params params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = 1;
  const llama_context_ptr context(model ? llama_init_from_model(model.get(), params) : nullptr);
  if (!context) {
    throw std::runtime_error("cannot load the model");
  }
  run(context.get(), argv[2]);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
