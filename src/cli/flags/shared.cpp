#include "cli/flags/shared.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/stateful_samplers.h"
#include "engine/prompt/prompt.h"

namespace nextok::cli {
namespace {

void add_name(Command& command, const std::string& name, std::string& out,
              std::span<const std::string_view> choices, const std::string& help) {
  const auto keep = [&out](const std::string& chosen) { out = chosen; };
  command.choice(name, choices, keep, fmt::format("{} [default {}]", help, out));
}

template <class Enum>
void add_enum(Command& command, const std::string& name, std::optional<Enum>& out,
              const std::vector<std::pair<std::string_view, Enum>>& choices,
              const std::string& help) {
  std::vector<std::string_view> names(choices.size());
  std::ranges::transform(choices, names.begin(), [](const auto& choice) { return choice.first; });
  const auto keep = [choices, &out](const std::string& chosen) {
    out = std::ranges::find(choices, chosen, &std::pair<std::string_view, Enum>::first)->second;
  };
  command.choice(name, names, keep, help);
}

}  // namespace

void add_sampling_settings(const Command& command, std::vector<GivenFlag>& out) {
  for (const SettingFlag& flag : sampling_flags()) {
    command.under("Sampling").setting(flag, out);
  }
  // Left out of the help: they are there to be refused with the reason.
  for (const base::StatefulKey& key : base::kStatefulKeys) {
    command.under("").setting({.key = std::string(key.name), .value_name = "X"}, out);
  }
}

void add_reply_settings(const Command& command, std::vector<GivenFlag>& out) {
  for (const SettingFlag& flag : decode_flags()) {
    command.under("Reply").setting(flag, out);
  }
  add_sampling_settings(command, out);
}

void add_source(const Command& command, const std::string& names, PullArguments& out) {
  using enum model::WeightType;
  Command group = command.under("Model");
  group.text(names, out.model, "MODEL",
             "A GGUF file, a folder with a safetensors checkpoint, or on the Hugging Face hub "
             "owner/name or owner/name:file.gguf [default " +
                 out.model + "]");
  add_enum(group, "--weights", out.weights, {{"q8_0", q8_0}, {"f16", f16}, {"f32", f32}},
           "The type to import a safetensors checkpoint in [default q8_0]");
}

Flag add_threads(Command& command, std::optional<std::size_t>& out) {
  return command.integer("--threads", out, 1, 512,
                         "Threads for the model [default one for each core]");
}

void add_model(const Command& command, ModelArguments& out) {
  add_source(command, "-m,--model", out.source);
  Command group = command.under("Model");
  add_name(group, "--runtime", out.runtime, runtime::kRuntimes,
           "What runs the model; auto is native where it can be");
  add_name(group, "--kv", out.kv, runtime::kCacheTypes,
           "How the cache stores keys and values; the affine types need the native runtime, and "
           "q8_0 and q4_0 llamacpp");
  add_threads(group, out.threads);
  group.integer("--context", out.context, 1, kAnyInteger,
                fmt::format("Tokens of prompt and reply together [default {}, or more if they "
                            "need it, within the model's limit]",
                            engine::kDefaultContext));
  group.integer("--gpu-layers", out.gpu_layers, -1, kAnyInteger,
                "Layers to run on a GPU; -1 is all [default llama.cpp's choice]");
}

void add_model_and_drafts(const Command& command, ModelArguments& out) {
  using enum DraftMode;
  add_model(command, out);
  Command group = command.under("Model");
  group.text(
      "--cache-memory", out.cache_memory, "SIZE",
      "The memory for all caches, such as 512M or 4G [default half of what the weights leave]");
  group.text("--draft", out.draft, "none|lookup|MODEL",
             "What guesses the next tokens, for the model to check several at once [default by "
             "the runtime]");
  group.integer("--draft-tokens", out.draft_tokens, 1, kMaxDraftTokens,
                fmt::format("The most drafts a step [default {}]", Speculation().tokens));
  add_enum(group, "--draft-mode", out.draft_mode,
           {{"match", match}, {"coupled", coupled}, {"rejection", rejection}},
           "How drafts are made and checked; only rejection changes the text [default match]");
}

void add_template(const Command& command, TemplateArguments& out) {
  Command group = command.under("Chat");
  group.text("--chat-template", out.file, "FILE", "A Jinja template to use instead of the model's");
  group.text("--chat-template-kwargs", out.kwargs, "JSON",
             "An object of variables for the template");
  group.integer("--reasoning-budget", out.reasoning_budget, -1, kAnyInteger,
                "Close the reasoning after this many tokens [default -1, no limit]");
  group.text("--reasoning-effort", out.reasoning_effort, "LEVEL",
             "none turns thinking off; others, such as low and high, go to the template");
}

Command add_bench(Command& app) { return app.subcommand("bench", "Measure speed on this machine"); }

}  // namespace nextok::cli
