#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string_view>
#include <vector>

#include "chat/reply_format.h"
#include "nextok/decode/constraint.h"

namespace nextok::chat {

// What the constraints need of a vocabulary. Build it once for a model; threads may share it.
struct TokenIndex {
  TokenIndex(Vocabulary given, const RegionMarkers& markers);

  Vocabulary vocabulary;
  std::vector<Token> sorted;    // The text tokens by their bytes, which makes a trie.
  std::vector<Token> suspects;  // Those that hold a bracket or a marker's last byte.
  std::vector<Token> end_tokens;
  std::set<std::string, std::less<>> whole_markers;  // Those that are one token.
};

// False if the format allows any reply.
bool needs_constraint(const ReplyFormat& format);

// Each constraint that the result makes holds one reply to the format.
std::function<std::vector<std::shared_ptr<Constraint>>()> constraint_maker(
    std::shared_ptr<const ReplyFormat> format, std::shared_ptr<const TokenIndex> index);

}  // namespace nextok::chat
