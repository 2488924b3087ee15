#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "nextok/decode/drafter.h"
#include "nextok/decode/option_set.h"

namespace nextok {

enum class DraftSource : std::uint8_t {
  automatic,  // The draft model or head if there is one, or else the fastest on the runtime.
  none,
  lookup,
  model,  // EngineOptions::draft_model.
  mtp,    // The head for multi-token prediction in the model's file or in draft_model, and lookups.
};

// `mode`, `tokens` and `adapts` are those of Speculation.
struct DraftOptions {
  DraftSource source = DraftSource::automatic;
  DraftMode mode = DraftMode::match;
  std::size_t tokens = 8;
  bool adapts = true;

  bool operator==(const DraftOptions&) const = default;
};

// engine_options() has the name and the valid values of each that a front end can set.
struct EngineOptions {
  std::string runtime = "auto";  // auto, native or llamacpp.
  std::string kv = "f16";        // The type of the attention cache.
  bool kv_rotate = true;         // Whether an affine cache rotates before it quantises.
  std::size_t threads = 0;       // 0 is one for each core.
  std::size_t context = 0;       // Tokens a sequence; 0 is the model's limit, up to 4,096.
  std::optional<int> gpu_layers = {};

  // How many sequences are decoded in one step. Requests take turns at these places.
  std::size_t parallel = 4;
  // A tighter limit than cache_memory for idle caches alone. The latest is spared.
  std::size_t idle_cache_bytes = std::numeric_limits<std::size_t>::max();
  // The most prompt tokens in one step, which is as long as a prompt holds up others or a cancel.
  std::size_t prefill_chunk = 128;
  // For a model that cannot trim: how many checkpoints a cache keeps, 8 tokens apart.
  std::size_t checkpoints = 8;

  std::string draft_model = {};  // Named as the model is. Its vocabulary must be the same.
  DraftOptions draft = {};       // For the requests that give none.

  std::optional<std::string> chat_template = {};  // Jinja source that replaces the model's own.

  // These two are called while the model is fetched and loaded. A total of 0 bytes is unknown.
  std::function<void(std::string_view task, std::uint64_t done, std::uint64_t total)> on_progress =
      {};
  std::function<void(std::string_view message)> on_warning = {};
  // While it is true, loading and every forward pass throw Cancelled. It must outlive the engine.
  const std::atomic<bool>* cancel = nullptr;

  // The bytes of all caches, busy and idle. 0 is half of the memory that the weights leave.
  std::size_t cache_memory = 0;
  // With `context` 0, the native runtime takes the model's whole limit, and not 4,096.
  bool full_context = false;
  // The type in which a safetensors checkpoint is imported: q8_0, which is the default, f16 or f32.
  std::optional<std::string> weights = {};
  // Takes a warning that announces a wait, for a caller that shows the others only afterwards.
  std::function<void(std::string_view message)> on_wait = {};
  // JSON that states how the model writes calls and reasoning: docs/reference/reply-formats.md.
  std::optional<std::string> reply_format = {};
};

// EngineOptions::draft and draft_model, in the form that a front end gives them by name.
struct DraftChoice {
  std::string draft = "auto";  // Or none, lookup, mtp or the name of a model.
  DraftMode draft_mode = DraftOptions().mode;
  std::size_t draft_tokens = DraftOptions().tokens;
  bool draft_adapts = DraftOptions().adapts;
};

using EngineField =
    std::variant<bool EngineOptions::*, std::size_t EngineOptions::*, std::string EngineOptions::*,
                 std::optional<int> EngineOptions::*, std::optional<std::string> EngineOptions::*>;
using DraftField = std::variant<bool DraftChoice::*, std::size_t DraftChoice::*,
                                std::string DraftChoice::*, DraftMode DraftChoice::*>;

std::span<const Setting<EngineField>> engine_options();
std::span<const Setting<DraftField>> draft_options();
inline auto table_of(std::type_identity<EngineOptions> /*part*/) { return engine_options(); }
inline auto table_of(std::type_identity<DraftChoice> /*part*/) { return draft_options(); }

// Both throw InputError.
void validate(const EngineOptions& options);
void validate(const DraftChoice& choice);

// Every option of loading that has a name.
using LoadOptions = OptionSet<EngineOptions, DraftChoice>;

// Throws InputError.
EngineOptions to_engine_options(const LoadOptions& options);

}  // namespace nextok
