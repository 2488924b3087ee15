// draft_logits MODEL HEAD COUNT TOKEN... evaluates the first COUNT tokens, gives the others to the
// draft head, and writes its rows of logits as raw floats. HEAD is a file, or empty for the
// model's.

#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

#include "runtime/runtime.h"

int main(int count, char** arguments) try {
  const std::vector<std::string> given(arguments + 1, arguments + count);
  const auto model = nextok::runtime::load(
      given.at(0),
      {.runtime = "native", .kv = "f32", .draft_head = true, .draft_head_file = given.at(1)});
  const std::size_t evaluated = std::stoul(given.at(2));
  std::vector<nextok::Token> tokens;
  for (const std::string& token : std::span(given).subspan(3)) {
    tokens.push_back(std::stoi(token));
  }
  const nextok::runtime::Feed feed = {.tokens = std::span(tokens).first(evaluated)};
  model->forward({&feed, 1});
  model->begin_drafts(0);
  for (const nextok::Token token : std::span(tokens).subspan(evaluated)) {
    const std::span<const float> row = model->draft(token);
    std::fwrite(row.data(), sizeof(float), row.size(), stdout);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
