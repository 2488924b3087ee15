#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/openai/response.h"

namespace nextok::server::openai {

// A prompt that goes before its replies.
struct Echo {
  std::optional<std::string> text;
  std::vector<Token> tokens;
};

// Writes a choice of /v1/completions. `echo` is null, or has its text.
std::unique_ptr<ChoiceWriter> make_text_choice(const Vocabulary& vocabulary,
                                               const ResponseOptions& options,
                                               std::shared_ptr<const Echo> echo);

}  // namespace nextok::server::openai
