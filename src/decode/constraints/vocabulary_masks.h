#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/constraint.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Throws SettingError if `setting`, which needs the tokens' text, is `given` without a vocabulary.
void check_has_vocabulary(const DecodeRequest& request, bool given, std::string_view setting);

// Whether banned_tokens or logit_bias bans the token.
bool is_banned(const SamplingSettings& settings, Token token);

// The masks that depend on the tokens' text: the ban on control and unused tokens, single_line,
// force_word_continuation and token healing. After healing, the reply must first repeat (replay)
// the bytes that were taken off the prompt. Those may hold a space or a line break, so the other
// masks judge only what a token adds after them, which is why all are one constraint.
class VocabularyMasks final : public Constraint {
 public:
  explicit VocabularyMasks(const DecodeRequest& request);

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override;

  [[nodiscard]] bool varies() const {
    return restored_tokens_ != 0 || forces_word_ || !replay_.empty();
  }

 private:
  // The tokens that may come after `done` bytes of the replay.
  [[nodiscard]] std::vector<Token> replay_candidates(std::size_t done) const;

  Vocabulary vocabulary_;
  bool single_line_;
  bool forces_word_;
  std::size_t restored_tokens_;
  std::vector<std::uint32_t> mask_;  // For every step after the replay.
  std::vector<Token> stop_tokens_;
  std::string replay_;
  // For each offset into `replay_`, whether a token may end there.
  std::vector<bool> may_end_at_;
};

}  // namespace nextok::decoding
