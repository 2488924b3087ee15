#include "decode/vocabulary/prefix_index.h"

#include <numeric>

namespace nextok::decoding {

PrefixIndex::PrefixIndex(std::span<const TokenInfo> tokens)
    : starts_(256 * kGroupsForFirstByte + 1) {
  const auto indexed = [](const TokenInfo& token) {
    return token.kind == TokenKind::text && !token.bytes.empty();
  };
  for (const TokenInfo& token : tokens) {
    if (indexed(token)) {
      ++starts_[group_of(token.bytes)];
    }
  }
  // Each entry is now where its group ends, and filling from the back brings it to the start.
  std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  tokens_.resize(starts_.back());
  for (std::size_t id = tokens.size(); id-- > 0;) {
    if (indexed(tokens[id])) {
      tokens_[--starts_[group_of(tokens[id].bytes)]] = static_cast<Token>(id);
    }
  }
}

std::size_t PrefixIndex::group_of(std::string_view bytes) {
  const auto byte = [&](std::size_t index) -> std::size_t {
    return static_cast<unsigned char>(bytes[index]);
  };
  return byte(0) * kGroupsForFirstByte + (bytes.size() > 1 ? byte(1) + 1 : 0);
}

}  // namespace nextok::decoding
