#include "engine/core.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/check_settings.h"
#include "base/hash.h"
#include "decode/speculation/lookup_drafter.h"
#include "engine/prompt/prompt.h"
#include "engine/prompt/truncation.h"
#include "nextok/error.h"
#include "nextok/sampling/sampler.h"

namespace nextok::engine {
namespace {

// How far the decoder may be ahead of a caller. A reply that waits for a slow one can lose its
// cache, and take the others' time to fill it again, so this is as much as a request can spare.
constexpr std::size_t kBytesAhead = std::size_t{32} << 20U;
constexpr std::size_t kRowsAhead = 8;

// Raise it with any change that gives some request and seed another text: in the native runtime's
// arithmetic, the tokenizer, chat templates or constraints. Every system fingerprint then changes.
constexpr std::uint32_t kTextVersion = 2;

DraftOptions settle(DraftOptions draft, std::string_view runtime, bool has_model) {
  if (draft.source == DraftSource::automatic) {
    const DraftSource fastest = runtime == "native" ? DraftSource::lookup : DraftSource::none;
    draft.source = has_model ? DraftSource::model : fastest;
  }
  if (draft.source == DraftSource::model && !has_model) {
    throw SettingError("draft source is model, and the engine has no draft_model");
  }
  return draft;
}

void check_tokens(const Transcript& transcript, std::size_t row_size, std::size_t context) {
  const DecodeRequest& request = transcript.request;
  if (request.prompt.empty()) {
    throw InputError("the prompt is empty");
  }
  // What healing took off comes back as the start of the reply.
  if (request.prompt.size() + (request.replay ? request.replay->size() : 0) >= context) {
    throw ContextExceeded(
        fmt::format("the prompt has {} tokens, and the context of {} must hold the reply as well",
                    transcript.prompt_tokens, context));
  }
  if (const std::size_t size = request.prompt.size() + transcript.picks.size(); size > context) {
    throw InputError(fmt::format(
        "the prompt and the reply have {} tokens, more than the context of {}", size, context));
  }
  const auto check = [&](Token token) {
    if (token < 0 || std::cmp_greater_equal(token, row_size)) {
      throw InputError(fmt::format("token {} is outside the vocabulary of {}", token, row_size));
    }
  };
  std::ranges::for_each(request.prompt, check);
  std::ranges::for_each(transcript.picks, check, &Picked::token);
  validate(request.settings);
  for (const Token token : request.settings.stop_token_ids) {
    base::check_id("stop_token_ids", token, row_size);
  }
}

// The part of cache_memory that is not the draft model's. Both then hold as many tokens.
std::size_t target_memory(const Parts& parts, std::size_t memory) {
  if (!parts.draft_runtime) {
    return memory;
  }
  const auto target = parts.runtime->paging();
  const auto draft = parts.draft_runtime->paging();
  return target && draft ? memory / (target->bytes + draft->bytes) * target->bytes : memory / 2;
}

std::size_t max_sequence_tokens(const runtime::Runtime& runtime, std::size_t memory) {
  const std::optional<runtime::Paging> paging = runtime.paging();
  if (!paging) {
    return runtime.context();
  }
  if (memory < paging->bytes) {
    throw SettingError(
        fmt::format("cache_memory (--cache-memory) leaves the model {} bytes, and one page of its "
                    "cache takes {}",
                    memory, paging->bytes));
  }
  const std::size_t pages = std::min(memory / paging->bytes, runtime.context());
  return std::min(runtime.context(), pages * paging->tokens);
}

std::size_t total_memory(const EngineOptions& options) {
  return options.cache_memory != 0 ? options.cache_memory : SIZE_MAX;
}

EngineOptions with_memory(EngineOptions options, std::size_t memory) {
  options.cache_memory = memory;
  return options;
}

void check_memory(const Transcript& transcript, const EngineInfo& info) {
  const DecodeRequest& request = transcript.request;
  const std::size_t replay = request.replay ? request.replay->size() : 0;
  if (const std::size_t size =
          request.prompt.size() + std::max(replay + 1, transcript.picks.size());
      size > info.max_sequence_tokens) {
    throw ContextExceeded(
        fmt::format("the prompt and its reply need at least {} tokens, and cache_memory "
                    "(--cache-memory) holds {}",
                    size, info.max_sequence_tokens));
  }
}

void keep_end(Transcript& transcript, std::size_t keep_start, std::size_t context) {
  DecodeRequest& request = transcript.request;
  std::vector<Token>& prompt = request.prompt;
  const bool has_start = !prompt.empty() && request.vocabulary.kind(prompt[0]) != TokenKind::text;
  const std::size_t head =
      std::min(prompt.size(), std::max<std::size_t>(keep_start, has_start ? 1 : 0));
  const Region region = request.first_region();  // Its opener may be among the dropped.
  transcript.dropped_tokens =
      drop_oldest(prompt, head, prompt.size() - head, request.settings.max_tokens, context);
  if (transcript.dropped_tokens != 0) {
    request.region = region;
  }
}

// For each of these jobs.
std::size_t steps_ahead(std::span<Job* const> jobs) {
  constexpr std::size_t kTextBytes = 64;  // A step's list of pieces.
  const ReplyState& reply = jobs.front()->reply;
  const auto alternatives =
      static_cast<std::size_t>(reply.setup().start->request.settings.top_logprobs);
  const std::size_t step_bytes = sizeof(Step) + kTextBytes + 2 * alternatives * sizeof(Alternative);
  return reply.setup().keep_rows ? kRowsAhead : kBytesAhead / step_bytes / jobs.size() + 1;
}

}  // namespace

void validate(const EngineOptions& options) {
  for (const auto& [name, value] :
       {std::pair("parallel", options.parallel), std::pair("prefill_chunk", options.prefill_chunk),
        std::pair("draft_tokens", options.draft.tokens)}) {
    if (value == 0) {
      throw SettingError(fmt::format("{} must be at least 1, not 0", name));
    }
  }
  if (options.draft.tokens > kMaxDraftTokens) {
    throw SettingError(fmt::format("draft_tokens must be at most {}, not {}", kMaxDraftTokens,
                                   options.draft.tokens));
  }
}

Engine Core::assemble(Parts parts, const EngineOptions& options) {
  validate(options);
  return Engine(std::make_shared<Core>(std::move(parts), options));
}

Core::Core(Parts given, const EngineOptions& options)
    : parts(std::move(given)),
      info{.runtime = std::string(parts.runtime->name()),
           .summary = parts.runtime->summary(),
           .kv = std::string(parts.runtime->cache_type()),
           .context = parts.runtime->context(),
           .parallel = parts.runtime->sequences(),
           .row_size = parts.runtime->vocabulary_size(),
           .draft = settle(options.draft, parts.runtime->name(), parts.draft_runtime != nullptr),
           .cache_memory = target_memory(parts, total_memory(options)),
           .max_sequence_tokens =
               max_sequence_tokens(*parts.runtime, target_memory(parts, total_memory(options)))},
      draft_arithmetic(parts.draft_runtime ? parts.draft_runtime->arithmetic() : std::nullopt),
      draft_model(parts.draft_runtime
                      ? std::make_unique<DraftModel>(
                            std::move(parts.draft_runtime),
                            with_memory(options, total_memory(options) - info.cache_memory))
                      : nullptr),
      decoder(*parts.runtime, with_memory(options, info.cache_memory)) {}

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
    throw SettingError("keep_start needs keep_end");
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
    sampling->made->sampler().check_vocabulary(info.row_size);
  }
  ReplyStart start = {.sampling = std::move(sampling),
                      .request = transcript.request,
                      .prompt_tokens = transcript.prompt_tokens,
                      .draft = settle(transcript.draft, info.runtime, draft_model != nullptr),
                      .dropped_tokens = transcript.dropped_tokens};
  start.request.sampling = SamplingSettings();
  const auto scope = std::make_shared<CacheScope>();
  const auto make_drafter = [this, scope,
                             lookup = decoding::lookup_drafters(start.request.prompt.size())](
                                const DraftOptions& draft) -> std::shared_ptr<Drafter> {
    if (draft.source == DraftSource::model) {
      return draft_model->drafter(draft.mode, scope);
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
  constexpr std::size_t kMostAlternatives = 20;
  if (!request.prompt_logprobs) {
    return nullptr;
  }
  if (*request.prompt_logprobs > kMostAlternatives) {
    throw SettingError(fmt::format("prompt_logprobs must be from 0 to {}, not {}",
                                   kMostAlternatives, *request.prompt_logprobs));
  }
  return std::make_shared<PromptScorer>(parts.vocabulary, *request.prompt_logprobs);
}

std::uint64_t Core::fingerprint() {
  const std::scoped_lock lock(fingerprint_mutex);
  if (!known_fingerprint) {
    known_fingerprint = parts.fingerprint();
  }
  return *known_fingerprint;
}

std::optional<std::string> Core::system_fingerprint(const std::atomic<bool>* cancel) {
  const DraftOptions& draft = info.draft;
  const bool drafts_count = draft.mode == DraftMode::rejection && draft.source != DraftSource::none;
  const bool draft_model_counts = drafts_count && draft.source == DraftSource::model;
  const std::optional<std::string> arithmetic = parts.runtime->arithmetic();
  if (!arithmetic || (draft_model_counts && !draft_arithmetic)) {
    return std::nullopt;
  }
  const std::scoped_lock lock(system_fingerprint_mutex);
  if (!known_system_fingerprint) {
    base::Hasher hasher;
    hasher.add(kTextVersion, *arithmetic, parts.contents_hash(cancel));
    if (drafts_count) {
      hasher.add(draft.source, draft.tokens);
    }
    if (draft_model_counts) {
      hasher.add(*draft_arithmetic, parts.draft_contents_hash(cancel));
    }
    known_system_fingerprint = fmt::format("fp_{:016x}", hasher.value());
  }
  return known_system_fingerprint;
}

void stream(Decoder& decoder, std::span<Job* const> jobs, const Batch::Callback& on_step,
            const std::function<void(std::size_t index)>& on_end) {
  Submission submission(decoder, jobs, steps_ahead(jobs));
  while (const std::optional<Step> step = submission.take()) {
    Job& job = submission.last_taken();
    const auto index = static_cast<std::size_t>(std::ranges::find(jobs, &job) - jobs.begin());
    const bool is_declined = on_step && !on_step(index, *step);
    if (is_declined || (on_end && step->finish_reason)) {
      submission.withdraw(job);
      if (on_end) {
        on_end(index);
      }
    }
  }
}

Batch::Callback without_index(const StepCallback& on_step) {
  return [&on_step](std::size_t /*index*/, const Step& step) { return !on_step || on_step(step); };
}

Reply conclude(Job& job) {
  ReplyState& state = job.reply;
  state.mend();
  if (!job.ready.empty()) {
    const std::size_t handed_out = state.transcript().picks.size() - job.ready.size();
    job.ready.clear();
    state.keep(handed_out);
  }
  state.end_early();
  Reply reply = {state.result()};
  reply.choice = state.transcript().choice;
  reply.prompt_tokens = state.transcript().prompt_tokens;
  reply.cached_tokens = job.cached_tokens.value_or(0);
  reply.evaluated_tokens = job.evaluated_tokens;
  reply.prompt_logprobs = job.prompt_logprobs();
  reply.dropped_tokens = state.transcript().dropped_tokens;
  if (reply.dropped_tokens != 0) {
    reply.warnings.push_back(dropped_warning(reply.dropped_tokens, state.setup().context));
  }
  if (job.first_row) {
    reply.prefill_time = *job.first_row - job.start;
    reply.decode_time = job.last_row - *job.first_row;
  }
  return reply;
}

}  // namespace nextok::engine
