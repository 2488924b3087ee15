#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>

#include "nextok/decode/drafter.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/request.h"
#include "nextok/sampling/logits.h"

namespace nextok {

// A model that evaluates several tokens in one pass. To undo tokens, give `drop_last`, or
// else both `checkpoint` and `restore`: the model then goes back to the checkpoint, and is given
// the accepted tokens again.
struct WindowModel {
  // Consumes the tokens, and returns the logits after each, valid until the next call.
  std::function<std::span<const Logits>(std::span<const Token> tokens)> forward;
  // Forgets the last `count` tokens. With a kv::Cache, that is trim(offset() - count).
  std::function<void(std::size_t count)> drop_last = {};
  std::function<void()> checkpoint = {};
  std::function<void()> restore = {};
};

// decode(), with drafts and banned_strings. On return the model has consumed no rejected draft, and
// nothing past the reply's end. When `cancel` becomes true, it throws Cancelled.
DecodeResult decode_speculative(const WindowModel& model, Logits prompt_logits,
                                const DecodeRequest& request, const Speculation& speculation,
                                const DecodeCallbacks& callbacks = {},
                                const std::atomic<bool>* cancel = nullptr);

}  // namespace nextok
