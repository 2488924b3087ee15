#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/constraint.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Throws SettingError if a setting that reads tokens' bytes is `given`, and there are none.
void check_has_vocabulary(const DecodeRequest& request, bool given, std::string_view setting);

// By banned_tokens or by logit_bias.
bool is_banned(const SamplingSettings& settings, Token token);

// The masks that follow from what tokens spell: those that are always on, single_line,
// force_word_continuation and healing. They are one constraint because the controls judge only
// what a token adds after the replayed bytes, which may themselves hold a space or a line break.
class VocabularyMasks final : public Constraint {
 public:
  explicit VocabularyMasks(const DecodeRequest& request);

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override;

  [[nodiscard]] bool varies() const { return forces_word_ || !replay_.empty(); }

 private:
  // The tokens that may come after `done` bytes of the replay.
  [[nodiscard]] std::vector<Token> agreeing(std::size_t done) const;

  Vocabulary vocabulary_;
  bool single_line_;
  bool forces_word_;
  std::vector<std::uint32_t> mask_;  // For every step after the replay.
  std::vector<Token> stop_tokens_;
  std::string replay_;
  // By bytes done: whether a token may end there.
  std::vector<bool> may_stop_;
};

}  // namespace nextok::decoding
