#include "server/settings.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "server/limits.h"
#include "server/llama/settings.h"

namespace nextok::server {
namespace {

// Fields of other servers that would change the reply, each with the JSON that turns it off. One
// that becomes an option, or that a route reads, is no longer looked up here.
constexpr auto kUnsupported = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"guided_json", "null"},
    {"guided_regex", "null"},
    {"guided_choice", "null"},
    {"guided_grammar", "null"},
    {"allowed_token_ids", "null"},
    {"use_beam_search", "false"},
    {"tfs_z", "1"},
    {"top_a", "0"},
    {"lora", "[]"},
    {"functions", "[]"},
    {"function_call", R"("none")"},
    {"modalities", R"(["text"])"},
    {"audio", "null"},
    {"web_search_options", "null"},
});

void refuse_unsupported(RequestBody& body) {
  for (const auto& [key, off] : kUnsupported) {
    const OrderedJson* value = body.was_read(key) ? nullptr : body.take(key);
    if (value != nullptr && *value != json::parse_ordered(off)) {
      throw InputError(key, fmt::format("{} {} is not supported", key, json::excerpt(*value)));
    }
  }
}

// llama.cpp's clients ask for one with -1. The library would find the unsigned 2^64 - 1 equal too.
bool asks_for_fresh_seed(const OrderedJson* seed) {
  return seed != nullptr && !seed->is_number_unsigned() && *seed == -1;
}

}  // namespace

void read_settings(const ReadContext& context, Options& options) {
  RequestBody& body = context.body;
  llama::translate_settings(context);
  body.read_options<SamplingSettings, DecodeSettings, RequestOptions>(options);
  if (asks_for_fresh_seed(body.take("seed"))) {
    options.set(&SamplingSettings::seed, std::nullopt);
  }
  llama::read_samplers(context, options);
  refuse_unsupported(body);
  body.text("model");
}

ReplySettings settings_in_effect(const Engine& engine, const RequestPolicy& policy,
                                 const Options& options) {
  ReplySettings settings;
  for_each_option_of<SamplingSettings>([&](const auto& /*setting*/, auto field) {
    settings.set(field, engine.defaults().*field, Source::fallback);
  });
  settings.fill_from(options);
  settings.fill_from(policy.defaults);
  return settings;
}

bool has_logprobs(const RequestPolicy& policy, const Options& options) {
  const Options& decider = options.is_given("logprob_level") ? options : policy.defaults;
  return decider.get(&DecodeSettings::logprob_level) == LogprobLevel::tokens;
}

void reveal_reasoning_by_default(const RequestPolicy& policy, Options& options) {
  if (!options.is_given("reveal_reasoning")) {
    options.set(&DecodeSettings::reveal_reasoning, has_logprobs(policy, options), Source::fallback);
  }
}

std::size_t read_choices(RequestBody& body) {
  body.read_alias("n_cmpl", "n");
  return body.count("n", 1, kMaxChoices).value_or(1);
}

std::optional<std::string> read_suffix(const ReadContext& context) {
  std::optional<std::string> suffix = context.body.text("suffix");
  return suffix == "" && !context.engine.model().info().can_infill ? std::nullopt : suffix;
}

}  // namespace nextok::server
