#pragma once

#include "nextok/engine/prepare.h"
#include "views.h"

namespace nextok::c {

struct ReadRequest {
  Request request;
  CancelFlag cancel;  // The request points to it.
  std::vector<std::string> warnings;
};

ReadRequest read_request(const Engine& engine, const nextok_request* pointer);

// For nextok_tokens_free.
nextok_tokens* new_tokens(std::vector<Token> tokens);

}  // namespace nextok::c
