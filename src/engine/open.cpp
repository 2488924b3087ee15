// Loads a model's weights, and assembles an engine around them.

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <utility>

#include "engine/autocomplete/encode_cache.h"
#include "engine/core.h"
#include "engine/model.h"
#include "engine/model_hash.h"
#include "engine/prompt/prompt.h"
#include "nextok/engine/prepare.h"
#include "nextok/error.h"
#include "runtime/llamacpp/llamacpp.h"

namespace nextok {
namespace engine {
namespace {

void check_same_vocabulary(const ModelData& target, const ModelData& draft) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("the draft model {} has another vocabulary: {}",
                                 draft.info().file.string(), cause));
  };
  const tokenizer::Pipeline& ours = target.tokenizer();
  const tokenizer::Pipeline& theirs = draft.tokenizer();
  if (ours.size() != theirs.size()) {
    refuse(fmt::format("it has {} tokens, and the model has {}", theirs.size(), ours.size()));
  }
  for (Token token = 0; std::cmp_less(token, ours.size()); ++token) {
    if (ours.bytes(token) != theirs.bytes(token)) {
      refuse(fmt::format("its token {} is {:?}, and the model's is {:?}", token,
                         theirs.bytes(token), ours.bytes(token)));
    }
  }
}

std::size_t weight_bytes(const ModelData& model) {
  std::size_t bytes = 0;
  for (const model::Contents::Extent& tensor : model.contents().tensors) {
    bytes += tensor.bytes;
  }
  return bytes;
}

// The bytes that this process may use: the machine's memory, or less under a cgroup or an rlimit.
std::size_t machine_memory() {
  std::size_t bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                      static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0) {
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
    }
  }
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::size_t limit = 0; std::ifstream(path) >> limit) {
      bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

// Weights are mapped, so a model may be larger than the memory, and still needs a cache.
std::size_t default_memory(std::size_t weights) {
  const std::size_t memory = machine_memory();
  return std::max(memory / 8, (memory - std::min(memory, weights)) / 2);
}

// A draft model has its own template and type of weights, and its card is not used.
Model open_draft_model(EngineOptions options) {
  options.chat_template.reset();
  options.reply_format.reset();
  options.weights.reset();
  const std::filesystem::path file = pull(options.draft_model, options);
  return Model(file.string());
}

void warn_of_idle_options(const EngineOptions& options, const ModelInfo& model,
                          const EngineInfo& engine) {
  const auto warn_if = [&](bool applies, const std::string& warning) {
    if (applies && options.on_warning) {
      options.on_warning(warning);
    }
  };
  warn_if(options.context > model.trained_context,
          fmt::format("context {} is beyond the {} that the model was trained for", options.context,
                      model.trained_context));
  warn_if(options.gpu_layers.value_or(0) != 0 && !runtime::has_gpu(),
          fmt::format("gpu_layers {} has no effect: {}", options.gpu_layers.value_or(0),
                      has_llama_cpp() ? "llama.cpp finds no GPU" : "this build has no llama.cpp"));
  warn_if(engine.draft.source == DraftSource::none &&
              options.draft != DraftOptions{.source = options.draft.source},
          "draft_tokens, draft_mode and draft_adapts have no effect: the engine drafts nothing");
  warn_if(
      engine.runtime == "native" && options.checkpoints < kMaxDraftTokens / kCheckpointSpacing,
      fmt::format("checkpoints {} has no effect: the native runtime can always go back {} tokens",
                  options.checkpoints, kMaxDraftTokens));
  warn_if(options.full_context && options.context != 0,
          "full_context has no effect: context is given");
  warn_if(!options.kv_rotate && !engine.kv.starts_with("affine"),
          fmt::format("kv_rotate has no effect: a cache of {} is never rotated", engine.kv));
}

Engine open(const Model& model, const EngineOptions& options) {
  validate(options);
  const ModelData& data = ModelData::of(model);
  const ModelInfo& info = model.info();
  runtime::Options loading = {
      .threads = options.threads,
      .context =
          options.context != 0 ? options.context : std::min(info.trained_context, kDefaultContext),
      .paged_context = options.context == 0 && options.full_context ? info.trained_context : 0,
      .sequences = options.parallel,
      .gpu_layers = options.gpu_layers,
      .cancel = options.cancel,
      .runtime = options.runtime,
      .kv = options.kv,
      .kv_rotate = options.kv_rotate,
      .rollback = std::max(kMaxDraftTokens, std::min<std::size_t>(options.checkpoints, INT32_MAX) *
                                                kCheckpointSpacing),
      .draft_head = options.draft.source == DraftSource::mtp ||
                    (options.draft.source == DraftSource::automatic && options.draft_model.empty()),
      .on_warning = options.on_warning};
  EngineOptions settled = options;
  Parts parts;
  std::size_t weights = weight_bytes(data);
  std::optional<Model> draft;
  if (!options.draft_model.empty()) {
    draft = open_draft_model(options);
    const ModelData& draft_data = ModelData::of(*draft);
    check_same_vocabulary(data, draft_data);
    weights += weight_bytes(draft_data);
    parts.draft_contents_hash = std::bind_front(
        &ModelHash::of_contents, std::make_shared<ModelHash>(draft_data, options.threads));
  }
  if (draft && runtime::is_draft_head(draft->info().file)) {
    loading.draft_head_file = draft->info().file;
    draft.reset();
    if (options.draft.source == DraftSource::automatic ||
        options.draft.source == DraftSource::model) {
      settled.draft.source = DraftSource::mtp;
    }
  }
  parts.runtime = runtime::load(info.file, loading);
  if (draft) {
    loading.context = parts.runtime->context();
    loading.paged_context = 0;
    loading.draft_head = false;
    parts.draft_runtime = runtime::load(draft->info().file, loading);
  }
  parts.vocabulary = data.vocabulary();
  parts.defaults = data.settings().part<SamplingSettings>();
  parts.tokenize = [&tokenizer = data.tokenizer()](std::string_view text, TokenizeOptions how) {
    return tokenizer.encode(text, {.add_bos = how.add_bos,
                                   .parse_special = how.parse_special,
                                   .limits = {.cancel = how.cancel}});
  };
  const auto hash = std::make_shared<ModelHash>(data, options.threads);
  parts.fingerprint = std::bind_front(&ModelHash::of_files, hash);
  parts.contents_hash = std::bind_front(&ModelHash::of_contents, hash);
  parts.encode_cache = std::make_shared<EncodeCache>(data.tokenizer());
  parts.model = model;
  settled.cache_memory = options.cache_memory != 0 ? options.cache_memory : default_memory(weights);
  Engine engine = Core::assemble(std::move(parts), settled);
  warn_of_idle_options(options, info, engine.info());
  return engine;
}

}  // namespace
}  // namespace engine

Engine::Engine(std::string_view model, const EngineOptions& options)
    : Engine(Model(model, options), options) {}

Engine::Engine(const Model& model, const EngineOptions& options)
    : Engine(engine::open(model, options)) {}

const Model& Engine::model() const {
  if (!core_->parts.model) {
    throw Error("the engine was not loaded from a model file");
  }
  return *core_->parts.model;
}

void listen_to_llama(void (*listener)(LogLevel level, const std::string& line)) {
  runtime::llamacpp::listen(listener);
}

bool has_llama_cpp() { return runtime::llamacpp::is_built(); }

}  // namespace nextok
