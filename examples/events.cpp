// events MODEL QUESTION prints a model's answer, and apart from it any reasoning.

#include <nextok/engine.h>

#include <exception>
#include <iostream>
#include <variant>
#include <vector>

namespace {

void answer(const nextok::Engine& engine, const std::vector<nextok::ChatMessage>& messages) {
  nextok::GenerateRequest request = {.prompts = {messages}};
  request.options.set(&nextok::DecodeSettings::max_tokens, 64)
      .set(&nextok::ChatOptions::system, "Answer in one sentence.");

  nextok::PreparedRequest prepared = nextok::prepare(engine, std::move(request));
  for (const std::string& warning : prepared.warnings) {
    std::cerr << warning << '\n';
  }
  nextok::ReplyStream stream(engine, std::move(prepared));
  stream.run([](std::size_t /*index*/, const nextok::ReplyEvent& event) {
    if (const auto* delta = std::get_if<nextok::event::BlockDelta>(&event)) {
      (delta->block.region == nextok::Region::visible ? std::cout : std::cerr) << delta->text;
    }
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: events MODEL QUESTION\n";
    return 2;
  }
  answer(nextok::Engine(argv[1]), {{.role = "user", .content = argv[2]}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
