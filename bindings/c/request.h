#pragma once

#include "nextok/engine/engine.h"
#include "views.h"

namespace nextok::c {

struct ReadRequest {
  Request request;
  CancelFlag cancel;  // The request points to it.
  std::vector<std::string> warnings;
};

ReadRequest read_request(const Engine& engine, const nextok_request* given);

// For nextok_tokens_free.
nextok_tokens* new_tokens(std::vector<Token> tokens);

}  // namespace nextok::c
