#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nextok/decode/constraint.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/records.h"
#include "nextok/decode/settings.h"
#include "nextok/engine/options.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

// Makes fresh constraints: for each choice and fork, and again after a trim. By default they
// run on the scheduler thread. They must be quick, and must not call the engine.
using ConstraintMaker = std::function<std::vector<std::shared_ptr<Constraint>>()>;

// Engine::request() makes one that has the model's own settings, ready to be changed.
struct Request {
  std::vector<Token> prompt = {};  // Whole: what a cache already holds is not evaluated again.
  std::optional<SamplingSettings> sampling = {};  // By default, the model's own.
  DecodeSettings settings = {};                   // A reply also ends where the context does.
  std::optional<DraftOptions> draft = {};         // By default, the engine's.
  ConstraintMaker constraints = {};
  std::optional<Region> region = {};  // These two are as in DecodeRequest.
  bool starts_text = false;
  bool keep_rows = false;  // Fills Step::logits and Step::mask.
  // While it is true, work on this request throws Cancelled. A signal handler may set it. It must
  // last as long as a sequence, or a fork of one, has the request.
  const std::atomic<bool>* cancel = nullptr;
  // Scores the prompt, with this many alternatives for each token, from 0 to 20. The whole prompt
  // is then evaluated, whatever is cached.
  std::optional<std::size_t> prompt_logprobs = {};
  // A prompt too long for the context and its reply loses its oldest tokens, and is no error. The
  // first `keep_start` stay, such as a system message, and so does a start token.
  bool keep_end = false;
  std::size_t keep_start = 0;
  // A cache serves only the requests of the scope that made it. Give each user one, or
  // cached_tokens and the time to the first token confirm guesses about the others' text.
  std::string cache_scope = {};
  bool cache_prompt = true;  // With false, the request neither uses nor leaves a cache.
};

// The raw scores of a prompt's tokens after the first, less what healing took off. It is null
// unless the request asked for them, and in a fork or a restored sequence.
using PromptLogprobs = std::shared_ptr<const std::vector<TokenScores>>;

// A TextPiece that owns its text.
struct StepText {
  std::string text;
  Region region = Region::visible;
  bool is_marker = false;

  bool operator==(const StepText&) const = default;
};

// One token of a reply, or the end token after it.
struct Step {
  std::uint32_t choice = 0;
  Token token = 0;
  bool ends = false;                  // It is an end token or a stop token, and no part of a Reply.
  bool end_was_best = false;          // An end token had the highest raw logit.
  std::string text;                   // What became final with it; the last step has all the rest.
  std::vector<StepText> pieces;       // The same text, by region.
  std::optional<TokenRecord> record;  // When logprob_level is `tokens`.
  std::optional<FinishReason> finish_reason;  // On the last step.
  std::vector<float> logits;                  // The untouched row that it was drawn from,
  std::vector<std::uint32_t> mask;            // and that row's TokenMask.
  PromptLogprobs prompt_logprobs;
};

// Runs on the thread that asked for the reply. Returning false ends that choice there.
using StepCallback = std::function<bool(const Step& step)>;

struct Reply : DecodeResult {
  std::uint32_t choice = 0;
  std::size_t prompt_tokens = 0;     // As the request gave them.
  std::size_t cached_tokens = 0;     // Those of them that a cache already held.
  std::size_t evaluated_tokens = 0;  // All that the model was given for this reply, drafts too.
  std::chrono::nanoseconds prefill_time = {};  // From the request to the prompt's last row.
  std::chrono::nanoseconds decode_time = {};   // From there to the last token.
  PromptLogprobs prompt_logprobs = {};
  std::size_t dropped_tokens = 0;  // Those of the prompt that keep_end left out.
};

}  // namespace nextok
