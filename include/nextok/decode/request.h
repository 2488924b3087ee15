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
  std::uint32_t choice = 0;  // The index among a request's completions.
  // The region that the reply starts in; by default, the one that the prompt leaves open.
  std::optional<Region> region = {};
  // The reply starts a new text, such as a chat turn, so the tokenizer's space prefix is dropped.
  // It is also dropped whenever the prompt has no text.
  bool starts_text = false;
  // The tokens that heal() took off the prompt. The reply's tokens repeat their bytes first, and
  // those bytes are left out of its text.
  std::optional<std::vector<Token>> replay = {};
  // A hard limit on the reply's tokens, such as the room left in the context. Unlike max_tokens, it
  // also counts the tokens that repeat `replay`.
  std::size_t max_reply_length = std::numeric_limits<std::size_t>::max();
  // So many of the reply's first tokens were picked before, as for a snapshot. They may be control
  // tokens that this vocabulary masks.
  std::size_t restored_tokens = 0;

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
