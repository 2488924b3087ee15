#include "server/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/utf8.h"
#include "engine/reply/structured.h"
#include "json/values.h"
#include "nextok/sampling/sampler.h"

namespace nextok::server {
namespace {

constexpr auto kListLimits = std::to_array<std::pair<std::string_view, std::size_t>>({
    {"stop_token_ids", kMaxStopTokens},
    {"logit_bias", kMaxBiases},
    {"banned_tokens", kMaxListedTokens},
    {"dry_breaker_tokens", kMaxListedTokens},
});

// Fields of other servers that would change the reply, each with the JSON that turns it off. One
// that becomes a setting, or that a route reads, is no longer looked up here.
constexpr auto kUnsupported = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"structured_outputs", "null"},
    {"guided_json", "null"},
    {"guided_regex", "null"},
    {"guided_choice", "null"},
    {"guided_grammar", "null"},
    {"allowed_token_ids", "null"},
    {"bad_words", "[]"},
    {"use_beam_search", "false"},
    {"tfs_z", "1"},
    {"top_a", "0"},
    {"samplers", "null"},
    {"lora", "[]"},
    {"functions", "[]"},
    {"function_call", R"("none")"},
    {"modalities", R"(["text"])"},
    {"audio", "null"},
    {"web_search_options", "null"},
});

void refuse_unsupported(Fields& fields) {
  for (const auto& [key, off] : kUnsupported) {
    const Json* value = fields.was_read(key) ? nullptr : fields.take(key);
    if (value != nullptr && *value != json::parse(off)) {
      throw InputError(fmt::format("{} {} is not supported", key, json::excerpt(*value)));
    }
  }
}

void check_stops(const std::vector<std::string>& stops) {
  if (stops.size() > kMaxStops) {
    throw InputError(fmt::format("stop has {} strings, more than {}", stops.size(), kMaxStops));
  }
  for (const std::string& stop : stops) {
    if (stop.size() > kMaxStopBytes) {
      throw InputError(
          fmt::format("stop has a string of {} bytes, more than {}", stop.size(), kMaxStopBytes));
    }
  }
}

void check_lists(const json::OrderedJson& body) {
  for (const auto& [key, limit] : kListLimits) {
    if (const auto list = body.find(key); list != body.end() && list->size() > limit) {
      throw InputError(fmt::format("{} has {} ids, more than {}", key, list->size(), limit));
    }
  }
}

// As llama.cpp's clients mean it. The library would find the unsigned 2^64 - 1 equal too.
bool asks_for_fresh_seed(const Json* seed) {
  return seed != nullptr && !seed->is_number_unsigned() && *seed == -1;
}

json::Resolved read_settings(Call& call, Json implied) {
  Fields& fields = call.fields;
  check_lists(fields.all());
  if (const auto most = fields.count("max_completion_tokens", 0, INT32_MAX)) {
    implied["max_tokens"] = *most;
  }
  Json given = std::move(implied);
  for (const auto& member : fields.all().items()) {
    const std::string& key = member.key();
    if (const Json* value = json::is_setting(key) ? fields.take(key) : nullptr) {
      if (given.contains(key) && given[key] != *value) {
        refuse(key, json::dump(given[key]) + ", as another field of the request says", *value);
      }
      given[key] = *value;
    }
  }
  const bool wants_fresh_seed = asks_for_fresh_seed(fields.take("seed"));
  if (wants_fresh_seed) {
    given.erase("seed");
  }
  json::Resolved settings = json::resolve({.request = &given,
                                           .server = &call.service.settings,
                                           .model = &call.service.model->card().settings});
  check_stops(settings.decoding.stop);
  if (wants_fresh_seed || !settings.sampling.seed) {  // Also in place of the server's own.
    settings.sampling.seed = Sampler().seed();
    settings.sources.at("seed") = json::Source::fallback;
  }
  fields.warn(settings.warnings);
  return settings;
}

void read_stream_options(Fields& fields, Plan& plan) {
  plan.streams = fields.flag("stream").value_or(false);
  const Json* options = plan.streams ? fields.take("stream_options") : nullptr;
  if (options == nullptr) {
    return;
  }
  if (!options->is_object()) {
    refuse("stream_options", "an object", *options);
  }
  Json others = *options;
  if (const Json* usage = json::given(*options, "include_usage")) {
    json::read(*usage, {"stream_options.include_usage", "true or false"}, plan.streams_usage);
  }
  others.erase("include_usage");
  if (!others.empty()) {
    fields.warn(fmt::format("in stream_options, {} has no effect", json::excerpt(others)));
  }
}

// Clients often allow far more tokens than the model will write, so only a reply that is sure to
// pass its share is refused.
void limit_reply(DecodeSettings& settings, std::size_t choices, std::size_t room) {
  const std::size_t share = kMaxReplyTokens / choices;
  if (share >= room) {
    return;
  }
  const auto check = [&](std::string_view name, std::int64_t tokens) {
    if (std::cmp_greater(tokens, share)) {
      throw InputError(fmt::format("{} {} for each of {} choices is more than {} tokens in all",
                                   name, tokens, choices, kMaxReplyTokens));
    }
  };
  check("min_tokens", settings.min_tokens);
  check("max_tokens", settings.ignore_eos ? settings.max_tokens : 0);
  if (settings.max_tokens < 0 || std::cmp_greater(settings.max_tokens, share)) {
    settings.max_tokens = static_cast<std::int64_t>(share);
  }
}

}  // namespace

Plan read_plan(Call& call, const Json& implied) {
  Fields& fields = call.fields;
  Plan plan = {.settings = read_settings(call, implied),
               .choices = fields.count("n", 1, kMaxChoices).value_or(1)};
  refuse_unsupported(fields);
  fields.warn(engine::set_stops_aside(fields.all(), plan.settings.decoding));
  read_stream_options(fields, plan);
  fields.text("model");
  if (plan.choices > 1 && !uses_seed(plan.settings.sampling)) {
    fields.warn(
        fmt::format("n {} gives one reply {} times at temperature 0", plan.choices, plan.choices));
  }
  if (const Json* best_of = fields.take("best_of");
      best_of != nullptr && *best_of != plan.choices) {
    refuse("best_of", fmt::format("equal to n, which is {}", plan.choices), *best_of);
  }
  if (const Json* mode = plan.has_logprobs() ? fields.take("logprobs_mode") : nullptr) {
    plan.policy_logprobs = *mode == "policy";
    if (!plan.policy_logprobs && *mode != "raw") {
      refuse("logprobs_mode", "raw or policy", *mode);
    }
  }
  return plan;
}

void apply(Call& call, const Plan& plan, std::span<const std::vector<Token>> prompts,
           Request& request) {
  request.sampling = plan.settings.sampling;
  request.settings = plan.settings.decoding;
  request.cancel = call.visit->cancel();
  choose_cache(call, request);
  const std::size_t context = call.service.engine.info().context;
  std::size_t most_room = 0;
  for (const std::vector<Token>& prompt : prompts) {
    const std::size_t room = engine::reply_room(prompt.size(), context);
    most_room = std::max(most_room, room);
    if (std::cmp_greater(request.settings.max_tokens, room) &&
        plan.settings.sources.at("max_tokens") != json::Source::fallback) {
      call.fields.warn(engine::cut_warning(static_cast<std::size_t>(request.settings.max_tokens),
                                           room, context));
    }
  }
  check_prompts(call.service, prompts, plan.choices);
  limit_reply(request.settings, prompts.size() * plan.choices, most_room);
}

engine::PromptLimits prompt_limits(const Call& call) {
  return {.context = call.service.engine.info().context, .cancel = call.visit->cancel()};
}

void check_prompts(const Service& service, std::span<const std::vector<Token>> prompts,
                   std::size_t choices) {
  std::size_t tokens = 0;
  for (const std::vector<Token>& prompt : prompts) {
    engine::reply_room(prompt.size(), service.engine.info().context);
    tokens += prompt.size();
  }
  if (tokens > kMaxPromptTokens) {
    throw InputError(
        fmt::format("prompt has {} tokens in all, more than {}", tokens, kMaxPromptTokens));
  }
  if (tokens * choices > kMaxChoicePromptTokens) {
    throw InputError(fmt::format("n {} times the prompt's {} tokens is more than {}", choices,
                                 tokens, kMaxChoicePromptTokens));
  }
}

std::string token_name(std::string_view bytes) {
  if (base::is_utf8(bytes)) {
    return std::string(bytes);
  }
  std::string name = "bytes:";
  for (const char byte : bytes) {
    name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return name;
}

}  // namespace nextok::server
