#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "nextok/decode/executor.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/request.h"
#include "nextok/sampling/logits.h"

namespace nextok {

struct LoopOptions {
  // False for a runtime that cannot trim its cache: no forward pass is then scheduled until the
  // reply is known to go on.
  bool run_ahead = true;
  const std::atomic<bool>* cancel = nullptr;  // When it becomes true, the loop throws Cancelled.
};

// Generates a reply from the logits that the prompt gave. The pass that consumes a token is
// scheduled before that token is confirmed, yet the tokens are those of a serial loop. If a pass
// throws or the loop is cancelled, text that was held back is delivered first. Drain the executor
// before you touch the model's cache.
DecodeResult decode(Executor& executor, LogitsHandle prompt_logits, const DecodeRequest& request,
                    const DecodeCallbacks& callbacks = {}, const LoopOptions& options = {});

inline DecodeResult decode(HostExecutor& executor, Logits prompt_logits,
                           const DecodeRequest& request, const DecodeCallbacks& callbacks = {},
                           const LoopOptions& options = {}) {
  return decode(executor, executor.handle_of(prompt_logits), request, callbacks, options);
}

// Each is optional.
struct StatefulHooks {
  std::function<Logits(Logits logits)> on_logits = {};  // Returns the row to pick from.
  std::function<void(Token token)> did_sample_token = {};
  std::function<bool()> should_continue = {};
  const std::atomic<bool>* cancel = nullptr;
};

// For models whose state must advance past every token, the last and an end token too. A token is
// appended only after should_continue and the end check. It makes no text and no logprobs, and
// throws SettingError for a setting that needs them.
std::vector<Token> decode_stateful(const Forward& forward, Logits prompt_logits,
                                   const DecodeRequest& request, const StatefulHooks& hooks = {});

}  // namespace nextok
