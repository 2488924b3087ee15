#include "decode/constraints/vocabulary_masks.h"

#include <algorithm>

#include "decode/text/white_space.h"
#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/error.h"

namespace nextok::decoding {

void check_has_vocabulary(const DecodeRequest& request, bool given, std::string_view setting) {
  if (given && request.vocabulary.size() == 0) {
    throw SettingError(setting,
                       std::string(setting) + " needs a vocabulary, and the request has none");
  }
}

bool is_banned(const SamplingSettings& settings, Token token) {
  return std::ranges::count(settings.banned_tokens, token) != 0 ||
         std::ranges::count(settings.logit_bias, TokenBias{token, kBanBias}) != 0;
}

VocabularyMasks::VocabularyMasks(const DecodeRequest& request)
    : vocabulary_(request.vocabulary),
      single_line_(request.settings.single_line),
      forces_word_(request.settings.force_word_continuation),
      restored_tokens_(request.restored_tokens),
      stop_tokens_(request.settings.stop_token_ids),
      replay_(request.replay_bytes()),
      may_end_at_(replay_.size() + 1) {
  const DecodeSettings& settings = request.settings;
  check_has_vocabulary(request, single_line_, "single_line");
  check_has_vocabulary(request, forces_word_, "force_word_continuation");
  check_has_vocabulary(request, settings.stop_at_likely_end, "stop_at_likely_end");
  if (settings.token_healing && !request.replay) {
    throw SettingError("token_healing needs heal(request) before the prompt is evaluated");
  }

  const VocabularyTables& tables = VocabularyTables::of(vocabulary_);
  mask_ = single_line_ ? tables.one_line : tables.pickable;
  // A control token that the request names as a stop must be possible to pick.
  for (const Token token : tables.control_tokens) {
    if (std::ranges::count(settings.stop_token_ids, token) != 0 ||
        std::ranges::count(settings.stop, vocabulary_.bytes(token)) != 0) {
      const auto id = static_cast<std::size_t>(token);
      mask_[id / 32] |= 1U << (id % 32);
    }
  }

  // A token ends where the tokenizer split the text, or else reaches past it all. Otherwise " them"
  // is replayed as the far likelier " the" and an "m", which no model has seen.
  std::size_t split = 0;
  for (const Token token : request.replay.value_or(std::vector<Token>())) {
    split += vocabulary_.text(token).size();
    may_end_at_[split] = true;
  }
  // The last space of an indentation belongs to the word that will follow it.
  if ((replay_.ends_with(' ') || replay_.ends_with('\t')) &&
      !replay_candidates(split - 1).empty()) {
    may_end_at_[split - 1] = true;
  }
}

void VocabularyMasks::restrict(const ReplySoFar& reply, AllowedTokens& allowed) {
  std::size_t done = 0;
  std::size_t replaying = 0;
  for (; done < replay_.size() && replaying < reply.tokens.size(); ++replaying) {
    done += vocabulary_.text(reply.tokens[replaying]).size();
  }
  if (done < replay_.size()) {
    allowed.keep_only(replay_candidates(done));
    return;
  }
  // Rows are often padded past the tokenizer's end, and a mask that covers them need not be copied.
  if (!mask_.empty() && mask_.size() < mask_words(allowed.size())) {
    mask_.resize(mask_words(allowed.size()));
  }
  if (reply.tokens.size() >= restored_tokens_) {
    allowed.intersect(mask_);
  }
  if (forces_word_ && done == replay_.size() && replaying == reply.tokens.size()) {
    allowed.intersect(VocabularyTables::of(vocabulary_).continues_word);
  }
}

std::vector<Token> VocabularyMasks::replay_candidates(std::size_t done) const {
  const std::string_view rest = std::string_view(replay_).substr(done);
  std::vector<Token> tokens;
  VocabularyTables::of(vocabulary_)
      .prefixes.for_each_prefix_match(vocabulary_, rest, [&](Token token) {
        const std::string_view bytes = vocabulary_.bytes(token);
        const std::size_t replayed = std::min(bytes.size(), rest.size());
        const std::string_view added = bytes.substr(replayed);
        const bool ends_on_old_text = added.empty() && std::ranges::count(stop_tokens_, token) != 0;
        if (may_end_at_[done + replayed] && !ends_on_old_text &&
            !(single_line_ && has_line_break(added)) &&
            !(forces_word_ && starts_with_space(added))) {
          tokens.push_back(token);
        }
      });
  return tokens;
}

}  // namespace nextok::decoding
