#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/openai/response.h"

namespace nextok::server::openai {

// The prompt that a request with `echo` gets back before each reply.
struct Echo {
  std::optional<std::string> text;
  std::vector<Token> tokens;
};

// Writes a choice of /v1/completions. If `echo` is not null, its `text` must be set.
std::unique_ptr<ChoiceWriter> make_text_choice(const Vocabulary& vocabulary,
                                               const ResponseOptions& options,
                                               std::shared_ptr<const Echo> echo);

}  // namespace nextok::server::openai
