#include <algorithm>
#include <cstddef>
#include <string>

#include "base/utf8.h"
#include "decode/constraints/vocabulary_masks.h"
#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/decode/request.h"

namespace nextok {
namespace {

// Healing backs up at most this far, which bounds its cost. Words are seldom longer.
constexpr std::size_t kMaxHealedTokens = 8;

bool starts_longer_token(const Vocabulary& vocabulary, std::string_view bytes) {
  bool found = false;
  decoding::VocabularyTables::of(vocabulary)
      .prefixes.for_each_prefix_match(vocabulary, bytes, [&](Token token) {
        found = found || vocabulary.bytes(token).size() > bytes.size();
      });
  return found;
}

// The reply must repeat what healing takes off the prompt, which it cannot do with a banned token
// or a stop token.
bool can_replay(const DecodeRequest& request, Token token) {
  return !decoding::is_banned(request.sampling, token) &&
         std::ranges::count(request.settings.stop_token_ids, token) == 0;
}

}  // namespace

std::string DecodeRequest::replay_bytes() const {
  std::string bytes;
  for (const Token token : replay.value_or(std::vector<Token>())) {
    bytes += vocabulary.text(token);
  }
  return bytes;
}

void heal(DecodeRequest& request) {
  if (!request.settings.token_healing || request.replay) {
    return;
  }
  decoding::check_has_vocabulary(request, true, "token_healing");
  const Vocabulary& vocabulary = request.vocabulary;
  std::vector<Token>& prompt = request.prompt;

  std::string replay;
  std::size_t kept = prompt.size();
  std::string tail;
  for (std::size_t back = 1; back <= kMaxHealedTokens && back < prompt.size(); ++back) {
    const Token token = prompt[prompt.size() - back];
    const std::string_view bytes = vocabulary.text(token);
    if (bytes.empty() || vocabulary.is_marker(token) || !can_replay(request, token)) {
      break;
    }
    tail.insert(0, bytes);
    // If the prompt ends inside a character, back up to its first byte, so it is emitted whole.
    const bool reaches_cut = base::unfinished_bytes(tail) > base::unfinished_bytes(replay);
    if (reaches_cut || starts_longer_token(vocabulary, tail)) {
      replay = tail;
      kept = prompt.size() - back;
    }
  }
  request.region = request.first_region();
  request.replay.emplace(prompt.begin() + static_cast<std::ptrdiff_t>(kept), prompt.end());
  prompt.resize(kept);
}

}  // namespace nextok
