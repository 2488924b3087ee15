// The part of Core that checks a request, and turns it into a job.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/check_settings.h"
#include "decode/speculation/lookup_drafter.h"
#include "engine/core.h"
#include "engine/prompt/prompt.h"
#include "engine/prompt/truncation.h"
#include "engine/scheduler/head_drafter.h"
#include "nextok/error.h"
#include "nextok/sampling/sampler.h"

namespace nextok::engine {
namespace {

void check_tokens(const Transcript& transcript, std::size_t row_size, std::size_t context) {
  const DecodeRequest& request = transcript.request;
  if (request.prompt.empty()) {
    throw InputError("prompt", "the prompt is empty");
  }
  // The tokens that healing took off the prompt are replayed at the start of the reply.
  if (request.prompt.size() + (request.replay ? request.replay->size() : 0) >= context) {
    throw ContextExceeded(
        "prompt",
        fmt::format("the prompt has {} tokens, and the context of {} must hold the reply as well",
                    transcript.prompt_tokens, context));
  }
  if (const std::size_t size = request.prompt.size() + transcript.picks.size(); size > context) {
    throw InputError(fmt::format(
        "the prompt and the reply have {} tokens, more than the context of {}", size, context));
  }
  for (const Token token : request.prompt) {
    base::check_token(token, row_size, "prompt");
  }
  for (const Picked& picked : transcript.picks) {
    base::check_token(picked.token, row_size);
  }
  validate(request.settings);
  for (const Token token : request.settings.stop_token_ids) {
    base::check_id("stop_token_ids", token, row_size);
  }
}

void check_memory(const Transcript& transcript, const EngineInfo& info) {
  const DecodeRequest& request = transcript.request;
  const std::size_t replay = request.replay ? request.replay->size() : 0;
  if (const std::size_t size =
          request.prompt.size() + std::max(replay + 1, transcript.picks.size());
      size > info.max_sequence_tokens) {
    throw ContextExceeded(
        "prompt", fmt::format("the prompt and its reply need at least {} tokens, and cache_memory "
                              "(--cache-memory) holds {}",
                              size, info.max_sequence_tokens));
  }
}

// Drops the prompt's oldest tokens, but not the first `keep_start` or a start token such as BOS.
void keep_end(Transcript& transcript, std::size_t keep_start, std::size_t context) {
  DecodeRequest& request = transcript.request;
  std::vector<Token>& prompt = request.prompt;
  const bool has_start = !prompt.empty() && request.vocabulary.kind(prompt[0]) != TokenKind::text;
  const std::size_t head =
      std::min(prompt.size(), std::max<std::size_t>(keep_start, has_start ? 1 : 0));
  const Region region = request.first_region();  // The marker that opened it may be dropped.
  transcript.dropped_tokens =
      drop_oldest(prompt, head, prompt.size() - head, request.settings.max_tokens, context);
  if (transcript.dropped_tokens != 0) {
    request.region = region;
  }
}

}  // namespace

Transcript Core::transcript_of(const Request& request) const {
  Transcript transcript = {.request = {.prompt = request.prompt,
                                       .sampling = request.sampling.value_or(parts.defaults),
                                       .settings = request.settings,
                                       .vocabulary = parts.vocabulary,
                                       .region = request.region,
                                       .starts_text = request.starts_text},
                           .prompt_tokens = request.prompt.size(),
                           .draft = request.draft.value_or(info.draft)};
  if (SamplingSettings& sampling = transcript.request.sampling; !sampling.seed) {
    sampling.seed = Sampler().seed();
  }
  if (request.keep_end) {
    keep_end(transcript, request.keep_start, info.max_sequence_tokens);
  } else if (request.keep_start != 0) {
    throw SettingError("keep_start", "keep_start needs keep_end");
  }
  heal(transcript.request);
  return transcript;
}

std::unique_ptr<Job> Core::make_job(Transcript transcript, ConstraintMaker constraints,
                                    bool keep_rows, Owner owner) {
  ReplySetup setup = setup_of(transcript, nullptr);
  setup.constraints = std::move(constraints);
  setup.keep_rows = keep_rows;
  return std::make_unique<Job>(std::move(transcript), std::move(setup), std::move(owner));
}

ReplySetup Core::setup_of(const Transcript& transcript,
                          std::shared_ptr<const SharedSampling> sampling) {
  check_tokens(transcript, info.row_size, info.context);
  check_memory(transcript, info);
  if (!sampling) {
    sampling = std::make_shared<const SharedSampling>(transcript.request);
    sampling->prepared->sampler().check_vocabulary(info.row_size);
  }
  ReplyStart start = {
      .sampling = std::move(sampling),
      .request = transcript.request,
      .prompt_tokens = transcript.prompt_tokens,
      .draft = resolve_draft(transcript.draft, *parts.runtime, draft_model != nullptr),
      .dropped_tokens = transcript.dropped_tokens};
  start.request.sampling = SamplingSettings();  // They can be large, and start.sampling has them.
  const auto scope = std::make_shared<CacheScope>();
  const std::size_t shortest_match = start.draft.source == DraftSource::mtp ? kMatchBeforeHead : 1;
  const auto make_drafter =
      [this, scope,
       lookup = decoding::lookup_drafters(start.request.prompt.size(), shortest_match)](
          const DraftOptions& draft) -> std::shared_ptr<Drafter> {
    if (draft.source == DraftSource::model) {
      return draft_model->drafter(draft.mode, scope);
    }
    if (draft.source == DraftSource::mtp) {
      return head_drafter(*parts.runtime, lookup());
    }
    return draft.source == DraftSource::lookup ? lookup() : nullptr;
  };
  return {.context = info.max_sequence_tokens,
          .is_memory_bound = info.max_sequence_tokens < info.context,
          .row_size = info.row_size,
          .make_drafter = make_drafter,
          .start = std::make_shared<const ReplyStart>(std::move(start)),
          .scope = scope};
}

std::shared_ptr<PromptScorer> Core::scorer_for(const Request& request) const {
  constexpr std::size_t kMaxAlternatives = 20;
  if (!request.prompt_logprobs) {
    return nullptr;
  }
  if (*request.prompt_logprobs > kMaxAlternatives) {
    throw SettingError("prompt_logprobs",
                       fmt::format("prompt_logprobs must be from 0 to {}, not {}", kMaxAlternatives,
                                   *request.prompt_logprobs));
  }
  return std::make_shared<PromptScorer>(parts.vocabulary, *request.prompt_logprobs);
}

}  // namespace nextok::engine
