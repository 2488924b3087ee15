#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nextok/decode/constraint.h"
#include "nextok/decode/settings.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

// All that one reply depends on, beside the model's logits.
struct DecodeRequest {
  std::vector<Token> prompt = {};
  SamplingSettings sampling = {};
  DecodeSettings settings = {};
  Vocabulary vocabulary = {};
  std::vector<std::shared_ptr<Constraint>> constraints = {};
  std::uint32_t choice = 0;  // Which of a request's completions.
  // The region that the reply starts in; by default, the one that the prompt leaves open.
  std::optional<Region> region = {};
  // The reply is a text of its own, such as a chat turn, so the tokenizer's space prefix is
  // dropped. That is so anyway when the prompt has no text.
  bool starts_text = false;
  // The tokens that heal() took off the prompt. The reply starts with their bytes, unemitted.
  std::optional<std::vector<Token>> replay = {};
  // A bound on all the reply's tokens, such as the room in a context. Unlike max_tokens, it counts
  // those that only replay.
  std::size_t max_reply_length = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] std::string replay_bytes() const;

  [[nodiscard]] Region first_region() const {
    return region ? *region : vocabulary.region_after(prompt);
  }
};

// Call this before the prompt is evaluated. With token_healing, it moves the tokens that a longer
// token could replace from the end of `prompt` to `replay`; never the first, a control token or a
// marker. It does nothing without the setting, or a second time.
void heal(DecodeRequest& request);

}  // namespace nextok
