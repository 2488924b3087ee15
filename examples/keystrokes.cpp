// Suggests how a sentence goes on after each keystroke, and goes on in a second engine from a
// snapshot.

#include <nextok/engine.h>

#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  const std::string model = argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-135M-Instruct";
  const nextok::Engine engine(model);
  nextok::Sequence sequence = engine.sequence();

  std::string text = "Paris is the capital of Fr";
  for (const char key : {'a', 'n', 'c'}) {
    text += key;
    nextok::Request request = engine.request(text);  // With the model's own sampling settings.
    request.sampling->temperature = 0;
    request.settings.max_tokens = 4;
    request.settings.token_healing = true;
    sequence.feed(request);
    const nextok::Reply reply = sequence.run();
    std::cout << text << '[' << reply.text << "] " << reply.cached_tokens << " cached\n";
  }

  nextok::Request request = engine.request("Once upon a time");
  request.settings.max_tokens = 12;
  sequence.feed(request);
  std::cout << "Once upon a time" << sequence.next().value().text;
  const std::vector<std::byte> snapshot = sequence.save();

  nextok::Sequence resumed = nextok::Engine(model).sequence();
  resumed.restore(snapshot);
  resumed.run([](const nextok::Step& step) {
    std::cout << step.text << std::flush;
    return true;
  });
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
