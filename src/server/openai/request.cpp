// What OpenAI's two generating routes read in the same way.

#include <fmt/format.h>

#include <array>
#include <utility>

#include "server/limits.h"
#include "server/openai/openai.h"

namespace nextok::server::openai {
namespace {

// Fields of other servers that would change the reply, each with the JSON that turns it off. One
// that becomes an option, or that a route reads, is no longer looked up here.
constexpr auto kUnsupported = std::to_array<std::pair<std::string_view, std::string_view>>({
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

bool read_include_usage(RequestBody& body) {
  OrderedJson* options = body.take("stream_options");
  bool includes_usage = false;
  if (options == nullptr) {
    return includes_usage;
  }
  if (!options->is_object()) {
    json::refuse({"stream_options", "an object"}, *options);
  }
  if (const OrderedJson* usage = json::given(*options, "include_usage")) {
    json::read(*usage, {"stream_options.include_usage", "true or false"}, includes_usage);
  }
  options->erase("include_usage");
  if (!options->empty()) {
    body.warn(fmt::format("in stream_options, {} has no effect", json::excerpt(*options)));
  }
  return includes_usage;
}

bool read_policy_logprobs(RequestBody& body) {
  const OrderedJson* mode = body.take("logprobs_mode");
  if (mode != nullptr && *mode != "policy" && *mode != "raw") {
    json::refuse({"logprobs_mode", "raw or policy"}, *mode);
  }
  return mode != nullptr && *mode == "policy";
}

}  // namespace

ResponseOptions read_request(RequestContext& context, GenerateRequest& request) {
  RequestBody& body = context.body;
  Options& options = request.options;
  if (const auto max_tokens = body.count("max_completion_tokens", 0, INT32_MAX)) {
    body.imply("max_tokens", *max_tokens);
  }
  body.read_options<SamplingSettings, DecodeSettings, RequestOptions>(options);
  if (asks_for_fresh_seed(body.take("seed"))) {
    options.set(&SamplingSettings::seed, std::nullopt);
  }
  request.choices = body.count("n", 1, kMaxChoices).value_or(1);
  if (const OrderedJson* best_of = body.take("best_of");
      best_of != nullptr && *best_of != request.choices) {
    json::refuse({"best_of", fmt::format("equal to n, which is {}", request.choices)}, *best_of);
  }
  refuse_unsupported(body);
  body.text("model");

  const Options& decider =
      options.is_given("logprob_level") ? options : context.service.policy.defaults;
  const bool has_logprobs = decider.get(&DecodeSettings::logprob_level) == LogprobLevel::tokens;
  const bool streams = body.flag("stream").value_or(false);
  return {.streams = streams,
          .streams_usage = streams && read_include_usage(body),
          .has_logprobs = has_logprobs,
          .policy_logprobs = has_logprobs && read_policy_logprobs(body)};
}

Prompt take_prompt(OrderedJson& prompt) {
  if (prompt.is_string()) {
    return RawPrompt{std::exchange(prompt.get_ref<std::string&>(), {})};
  }
  if (!prompt.is_array() || prompt.empty()) {
    json::refuse({"prompt", "text or a list of token ids"}, prompt);
  }
  return read_tokens(prompt, "prompt");
}

}  // namespace nextok::server::openai
