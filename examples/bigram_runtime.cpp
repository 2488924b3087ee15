// A whole runtime on nextok::decode. Its model knows only which word follows which.

#include <nextok/decode.h>

#include <array>
#include <cstddef>
#include <iostream>
#include <vector>

namespace {

using Row = std::array<float, 7>;
constexpr float kNo = -20;

// A row of logits for each last token, in the order of the vocabulary below.
constexpr std::array<Row, 7> kBigrams = {{{kNo, 2, kNo, kNo, kNo, kNo, kNo},
                                          {kNo, kNo, 1, 1, kNo, kNo, kNo},
                                          {kNo, kNo, kNo, kNo, 1, 1, 0},
                                          {kNo, kNo, kNo, kNo, 1, 1, 0},
                                          {kNo, 2, kNo, kNo, kNo, kNo, kNo},
                                          {kNo, 2, kNo, kNo, kNo, kNo, kNo},
                                          {2, 0, kNo, kNo, kNo, kNo, kNo}}};

}  // namespace

int main() {
  const std::vector<nextok::TokenInfo> words = {
      {"</s>", nextok::TokenKind::end}, {" the"}, {" cat"}, {" dog"}, {" saw"}, {" met"}, {"."}};
  const nextok::DecodeRequest request = {
      .prompt = {1, 2, 4},
      .sampling = {.temperature = 0.8, .repetition_penalty = 1.3, .seed = 7},
      .settings = {.max_tokens = 100, .stop = {"."}},
      .vocabulary = nextok::Vocabulary(words)};

  std::vector<nextok::Token> cache = request.prompt;
  const auto last_logits = [&] {
    return nextok::Logits(kBigrams.at(static_cast<std::size_t>(cache.back())));
  };
  nextok::WorkerExecutor executor([&](nextok::Token token) {
    cache.push_back(token);
    return last_logits();
  });

  const nextok::DecodeResult result = nextok::decode(
      executor, last_logits(), request,
      {.on_text = [](const nextok::TextPiece& piece) { std::cout << piece.text << std::flush; }});

  // The model may have run ahead of the stop: wait for it, and keep all but the last token.
  executor.drain();
  cache.resize(request.prompt.size() + result.tokens.size() - 1);
  std::cout << '\n'
            << result.tokens.size() << " tokens, " << to_string(result.finish_reason) << '\n';
}
