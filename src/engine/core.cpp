#include "engine/core.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/hash.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Raise it with any change that gives some request and seed another text: in the native runtime's
// arithmetic, the tokenizer, chat templates or constraints. Every system fingerprint then changes.
constexpr std::uint32_t kTextVersion = 4;

// The main model's share of cache_memory, chosen so that the draft model holds as many tokens.
std::size_t target_memory(const Parts& parts, std::size_t memory) {
  if (!parts.draft_runtime) {
    return memory;
  }
  const auto target = parts.runtime->paging();
  const auto draft = parts.draft_runtime->paging();
  if (!target || !draft) {
    return memory / 2;
  }
  const auto own = static_cast<double>(target->total_bytes(parts.runtime->context()));
  const auto other = static_cast<double>(draft->total_bytes(parts.runtime->context()));
  return static_cast<std::size_t>(static_cast<double>(memory) * (own / (own + other)));
}

std::size_t max_sequence_tokens(const runtime::Runtime& runtime, std::size_t memory) {
  const std::optional<runtime::Paging> paging = runtime.paging();
  if (!paging) {
    return runtime.context();
  }
  if (memory < paging->total_bytes(1)) {
    throw SettingError(
        fmt::format("cache_memory (--cache-memory) leaves the model {} bytes, and one page of its "
                    "cache takes {}",
                    memory, paging->total_bytes(1)));
  }
  const auto lengths =
      std::views::iota(std::uint32_t{1}, static_cast<std::uint32_t>(runtime.context()) + 1);
  return static_cast<std::size_t>(
      std::ranges::partition_point(
          lengths, [&](std::size_t length) { return paging->total_bytes(length) <= memory; }) -
      lengths.begin());
}

std::size_t total_memory(const EngineOptions& options) {
  return options.cache_memory != 0 ? options.cache_memory : SIZE_MAX;
}

EngineOptions with_memory(EngineOptions options, std::size_t memory) {
  options.cache_memory = memory;
  return options;
}

}  // namespace

DraftOptions resolve_draft(DraftOptions draft, const runtime::Runtime& runtime,
                           bool has_draft_model) {
  const bool is_native = runtime.name() == "native";
  if (draft.source == DraftSource::automatic) {
    const DraftSource plain = is_native ? DraftSource::lookup : DraftSource::none;
    const DraftSource own = runtime.has_draft_head() ? DraftSource::mtp : plain;
    draft.source = has_draft_model ? DraftSource::model : own;
  }
  if (draft.source == DraftSource::mtp && !runtime.has_draft_head()) {
    throw SettingError("draft", is_native
                                    ? "draft source is mtp, and the engine has loaded no head "
                                      "for multi-token prediction"
                                    : "draft source is mtp, which only the native runtime "
                                      "runs, and the model runs on " +
                                          runtime.summary());
  }
  if (draft.source == DraftSource::model && !has_draft_model) {
    throw SettingError("draft", "draft source is model, and the engine has no draft_model");
  }
  return draft;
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
           .draft = resolve_draft(options.draft, *parts.runtime, parts.draft_runtime != nullptr),
           .cache_memory = target_memory(parts, total_memory(options)),
           .max_sequence_tokens =
               max_sequence_tokens(*parts.runtime, target_memory(parts, total_memory(options)))},
      draft_arithmetic(parts.draft_runtime ? parts.draft_runtime->arithmetic() : std::nullopt),
      draft_model(parts.draft_runtime
                      ? std::make_unique<DraftModel>(
                            std::move(parts.draft_runtime),
                            with_memory(options, total_memory(options) - info.cache_memory))
                      : nullptr),
      scheduler(*parts.runtime, with_memory(options, info.cache_memory)) {}

std::uint64_t Core::fingerprint() {
  const std::scoped_lock lock(fingerprint_mutex);
  if (!cached_fingerprint) {
    cached_fingerprint = parts.fingerprint();
  }
  return *cached_fingerprint;
}

std::optional<std::string> Core::system_fingerprint(const std::atomic<bool>* cancel) {
  const DraftOptions& draft = info.draft;
  // Drafts change the text only with rejection sampling.
  const bool drafts_count = draft.mode == DraftMode::rejection && draft.source != DraftSource::none;
  const bool draft_model_counts = drafts_count && draft.source == DraftSource::model;
  const std::optional<std::string> arithmetic = parts.runtime->arithmetic();
  if (!arithmetic || (draft_model_counts && !draft_arithmetic)) {
    return std::nullopt;
  }
  const std::scoped_lock lock(system_fingerprint_mutex);
  if (!cached_system_fingerprint) {
    base::Hasher hasher;
    hasher.add(kTextVersion, *arithmetic, parts.contents_hash(cancel));
    if (drafts_count) {
      hasher.add(draft.source, draft.tokens);
    }
    if (draft_model_counts) {
      hasher.add(*draft_arithmetic, parts.draft_contents_hash(cancel));
    } else if (drafts_count && draft.source == DraftSource::mtp && parts.draft_contents_hash) {
      hasher.add(parts.draft_contents_hash(cancel));  // The head has a file of its own.
    }
    cached_system_fingerprint = fmt::format("fp_{:016x}", hasher.value());
  }
  return cached_system_fingerprint;
}

}  // namespace nextok::engine
