// The tables of engine options. A row here becomes a flag, a name for C's setters and a keyword of
// Python's Engine.

#include "nextok/engine/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/check_settings.h"
#include "runtime/runtime.h"

namespace nextok {
namespace {

constexpr auto kEngineOptions = std::to_array<Setting<EngineField>>({
    {.name = "weights",
     .field = &EngineOptions::weights,
     .valid = "q8_0, f16 or f32",
     .help = "The type to import a safetensors checkpoint in; by default q8_0",
     .value_name = "TYPE"},
    {.name = "runtime",
     .field = &EngineOptions::runtime,
     .valid = "auto, native or llamacpp",
     .help = "What runs the model; auto is native where it can be",
     .value_name = "NAME"},
    {.name = "kv",
     .field = &EngineOptions::kv,
     .valid = "f32, f16, bf16, affine8, affine4, q8_0 or q4_0",
     .help = "How the cache stores keys and values; the affine types need the native runtime, and "
             "q8_0 and q4_0 llamacpp",
     .value_name = "TYPE"},
    {.name = "kv_rotate",
     .field = &EngineOptions::kv_rotate,
     .valid = "true or false",
     .help = "Whether an affine cache rotates keys and values before it quantises them"},
    {.name = "threads",
     .field = &EngineOptions::threads,
     .valid = "an integer from 1 to 512",
     .help = "Threads for the model; by default one for each core",
     .range = {.min = 1, .max = 512}},
    {.name = "context",
     .field = &EngineOptions::context,
     .valid = "an integer from 1 to 2147483647",
     .help = "Tokens of a prompt and its reply together; by default the model's limit, up to 4096",
     .range = {.min = 1, .max = INT32_MAX}},
    {.name = "full_context",
     .field = &EngineOptions::full_context,
     .valid = "true or false",
     .help = "With no context given, the native runtime takes the model's whole limit"},
    {.name = "gpu_layers",
     .field = &EngineOptions::gpu_layers,
     .valid = "an integer, -1 or more",
     .help = "Layers to run on a GPU; -1 is all, and by default llama.cpp chooses",
     .range = {.min = -1}},
    {.name = "parallel",
     .field = &EngineOptions::parallel,
     .valid = "an integer, at least 1",
     .help = "Sequences that are decoded in one step",
     .range = {.min = 1}},
    {.name = "prefill_chunk",
     .field = &EngineOptions::prefill_chunk,
     .valid = "an integer, at least 1",
     .help = "The most prompt tokens in one step",
     .range = {.min = 1}},
    {.name = "cache_memory",
     .field = &EngineOptions::cache_memory,
     .valid = "a number of bytes, at least 1",
     .help = "The memory for all caches; by default half of what the weights leave",
     .range = {.min = 1},
     .value_name = "SIZE"},
    {.name = "idle_cache_bytes",
     .field = &EngineOptions::idle_cache_bytes,
     .valid = "a number of bytes",
     .help = "A tighter limit for idle caches alone, which spares the latest; by default none",
     .value_name = "SIZE"},
    {.name = "checkpoints",
     .field = &EngineOptions::checkpoints,
     .valid = "an integer, 0 or more",
     .help = "How far a windowed or recurrent model can go back, in steps of 8 tokens"},
    {.name = "chat_template",
     .field = &EngineOptions::chat_template,
     .valid = "a string",
     .help = "A Jinja template to use instead of the model's",
     .value_name = "FILE"},
    {.name = "reply_format",
     .field = &EngineOptions::reply_format,
     .valid = "a string",
     .help = "JSON that states how the model writes calls and reasoning",
     .value_name = "FILE"},
});

constexpr auto kDraftOptions = std::to_array<Setting<DraftField>>({
    {.name = "draft",
     .field = &DraftChoice::draft,
     .valid = "auto, none, lookup, mtp or a model",
     .help = "What guesses the next tokens, for the model to check several at once",
     .value_name = "NAME"},
    {.name = "draft_mode",
     .field = &DraftChoice::draft_mode,
     .valid = "match, coupled or rejection",
     .help = "How drafts are made and checked; only rejection changes the text"},
    {.name = "draft_tokens",
     .field = &DraftChoice::draft_tokens,
     .valid = "an integer from 1 to 64",
     .help = "The most drafts in a step",
     .range = {.min = 1, .max = kMaxDraftTokens}},
    {.name = "draft_adapts",
     .field = &DraftChoice::draft_adapts,
     .valid = "true or false",
     .help = "Whether a step has only as many drafts as have been paying off"},
});

void check_one_of(std::string_view name, const std::string& value,
                  std::span<const std::string_view> choices) {
  if (std::ranges::count(choices, value) == 0) {
    const auto* row = std::ranges::find(kEngineOptions, name, &Setting<EngineField>::name);
    throw InputError(name, fmt::format("{} must be {}, not {:?}", name, row->valid, value));
  }
}

}  // namespace

std::span<const Setting<EngineField>> engine_options() { return kEngineOptions; }

std::span<const Setting<DraftField>> draft_options() { return kDraftOptions; }

void validate(const EngineOptions& options) {
  EngineOptions given = options;
  // In the struct, 0 stands for "not given" in these.
  for (std::size_t* count : {&given.threads, &given.context, &given.cache_memory}) {
    *count = std::max<std::size_t>(*count, 1);
  }
  base::check_ranges(given, engine_options());
  check_one_of("runtime", options.runtime, runtime::kRuntimes);
  check_one_of("kv", options.kv, runtime::kCacheTypes);
  check_one_of("weights", options.weights.value_or("q8_0"),
               std::to_array<std::string_view>({"q8_0", "f16", "f32"}));
  validate(DraftChoice{.draft_tokens = options.draft.tokens});
}

void validate(const DraftChoice& choice) {
  base::check_ranges(choice, draft_options());
  if (choice.draft.empty()) {
    throw SettingError("draft", "draft must be auto, none, lookup, mtp or a model, and is empty");
  }
}

EngineOptions to_engine_options(const LoadOptions& options) {
  options.check();
  EngineOptions made = options.part<EngineOptions>();
  const auto& choice = options.part<DraftChoice>();
  made.draft = {
      .mode = choice.draft_mode, .tokens = choice.draft_tokens, .adapts = choice.draft_adapts};
  if (choice.draft == "none") {
    made.draft.source = DraftSource::none;
  } else if (choice.draft == "lookup") {
    made.draft.source = DraftSource::lookup;
  } else if (choice.draft == "mtp") {
    made.draft.source = DraftSource::mtp;
  } else if (choice.draft != "auto") {
    made.draft_model = choice.draft;
  }
  return made;
}

}  // namespace nextok
