#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/reply.h"

namespace nextok::server {

// A prompt that goes before its replies.
struct Echo {
  std::string text;
  std::vector<Token> tokens;
};

// Words a choice of /v1/completions. `echo` may be null.
std::unique_ptr<ChoiceWriter> make_text_writer(const Vocabulary& vocabulary,
                                               std::shared_ptr<const Plan> plan,
                                               std::shared_ptr<const Echo> echo);

}  // namespace nextok::server
