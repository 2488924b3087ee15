#include "server/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "decode/utf8.h"
#include "engine/prompt.h"
#include "engine/structured.h"
#include "json/values.h"
#include "nextok/sampling/sampler.h"

namespace nextok::server {
namespace {

constexpr std::size_t kMostStops = 64;
constexpr std::size_t kMostStopBytes = 1024;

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
  if (stops.size() > kMostStops) {
    throw InputError(fmt::format("stop has {} strings, more than {}", stops.size(), kMostStops));
  }
  for (const std::string& stop : stops) {
    if (stop.size() > kMostStopBytes) {
      throw InputError(
          fmt::format("stop has a string of {} bytes, more than {}", stop.size(), kMostStopBytes));
    }
  }
}

json::Resolved read_settings(Call& call, Json implied) {
  Fields& fields = call.fields;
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
  json::Resolved settings = json::resolve({.request = &given,
                                           .server = &call.service.settings,
                                           .model = &call.service.model->card().settings});
  check_stops(settings.decoding.stop);
  settings.sampling.seed = Sampler(settings.sampling).seed();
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

[[noreturn]] void refuse_length(const std::string& message) {
  throw HttpError(400, message, "context_length_exceeded");
}

}  // namespace

Plan read_plan(Call& call, const Json& implied) {
  Fields& fields = call.fields;
  Plan plan = {.settings = read_settings(call, implied),
               .choices = fields.count("n", 1, kMostChoices).value_or(1)};
  refuse_unsupported(fields);
  fields.warn(engine::set_stops_aside(fields.in_order(), plan.settings.decoding));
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

void apply(Call& call, const Plan& plan, Request& request) {
  request.sampling = plan.settings.sampling;
  request.settings = plan.settings.decoding;
  request.cancel = call.visit->cancel();
  choose_cache(call, request);
  const std::size_t room = reply_room(call.service, request.prompt.size());
  if (std::cmp_greater(request.settings.max_tokens, room) &&
      plan.settings.sources.at("max_tokens") != json::Source::fallback) {
    call.fields.warn(engine::cut_warning(static_cast<std::size_t>(request.settings.max_tokens),
                                         room, call.service.engine.info().context));
  }
}

std::size_t reply_room(const Service& service, std::size_t prompt_tokens) {
  try {
    return engine::reply_room(prompt_tokens, service.engine.info().context);
  } catch (const InputError& error) {
    refuse_length(error.what());
  }
}

void check_may_fit(const Service& service, std::size_t text_bytes) {
  const std::size_t least_tokens = text_bytes / service.model->tokenizer().longest_token();
  if (const std::size_t context = service.engine.info().context; least_tokens > context) {
    refuse_length(
        fmt::format("the prompt has {} bytes, which is at least {} tokens, and the "
                    "context is {}",
                    text_bytes, least_tokens, context));
  }
}

std::string token_name(std::string_view bytes) {
  if (decoding::is_utf8(bytes)) {
    return std::string(bytes);
  }
  std::string name = "bytes:";
  for (const char byte : bytes) {
    name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return name;
}

}  // namespace nextok::server
