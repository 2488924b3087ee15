#pragma once

#include <string>

#include "boundary.h"
#include "nextok/tokenizer.h"

struct nextok_tokenizer : nextok::c::Handle<nextok::c::Kind::tokenizer> {
  nextok::Tokenizer tokenizer;
};

namespace nextok::c {

nextok_string* new_string(std::string text);

}  // namespace nextok::c
