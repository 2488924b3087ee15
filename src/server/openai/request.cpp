// The bodies of OpenAI's two routes of completions.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/limits.h"
#include "server/openai/openai.h"
#include "server/settings.h"

namespace nextok::server::openai {
namespace {

constexpr std::int64_t kCompletionMaxTokens = 16;  // OpenAI's default for /v1/completions.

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

// All but the prompts and the chat options.
ResponseOptions read_request(const ReadContext& context, GenerateRequest& request) {
  RequestBody& body = context.body;
  Options& options = request.options;
  if (const auto max_tokens = body.count("max_completion_tokens", 0, INT32_MAX)) {
    body.imply("max_tokens", *max_tokens);
  }
  read_settings(context, options);
  request.choices = read_choices(body);
  if (const OrderedJson* best_of = body.take("best_of");
      best_of != nullptr && *best_of != request.choices) {
    json::refuse({"best_of", fmt::format("equal to n, which is {}", request.choices)}, *best_of);
  }

  const bool has_logprobs = server::has_logprobs(context.policy, options);
  const bool streams = body.flag("stream").value_or(false);
  return {.streams = streams,
          .streams_usage = streams && read_include_usage(body),
          .has_logprobs = has_logprobs,
          .policy_logprobs = has_logprobs && read_policy_logprobs(body)};
}

}  // namespace

ResponseOptions read_chat(const ReadContext& context, GenerateRequest& request) {
  RequestBody& body = context.body;
  if (body.flag("logprobs").value_or(false)) {
    body.imply("logprob_level", "tokens");
  } else if (body.count("top_logprobs", 0, kMaxAlternatives) > 0U &&
             body.take("logprob_level") == nullptr) {
    throw InputError("top_logprobs", "top_logprobs needs logprobs to be true");
  }
  const ResponseOptions options = read_request(context, request);
  body.read_alias("reasoning_budget_tokens", "reasoning_budget");  // llama.cpp's name.
  body.read_options<ChatOptions>(request.options);
  request.prompts.emplace_back(body.take_json("messages"));
  return options;
}

ResponseOptions read_completion(const ReadContext& context, GenerateRequest& request) {
  RequestBody& body = context.body;
  if (const auto alternatives = body.count("logprobs", 0, kMaxAlternatives)) {
    body.imply("logprob_level", "tokens");
    body.imply("top_logprobs", *alternatives);
  }
  request.options.set(&DecodeSettings::max_tokens, kCompletionMaxTokens, Source::fallback);
  ResponseOptions options = read_request(context, request);
  reveal_reasoning_by_default(context.policy, request.options);
  options.has_echo = body.flag("echo").value_or(false);
  if (options.has_echo && options.has_logprobs && !request.options.is_given("keep_end")) {
    request.options.set(&RequestOptions::keep_end, false);  // A server's default must not cut it.
  }
  request.prompts = take_prompts(body, request.choices);
  request.suffix = read_suffix(context);
  if (request.suffix && options.has_echo) {
    throw InputError("echo", "echo cannot go with a suffix");
  }
  return options;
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

std::vector<Prompt> take_prompts(RequestBody& body, std::size_t choices) {
  OrderedJson* given = body.take("prompt");
  if (given == nullptr) {
    throw InputError("prompt", "prompt is missing");
  }
  std::vector<Prompt> prompts;
  if (!given->is_array() || given->empty() || given->front().is_number()) {
    prompts.push_back(take_prompt(*given));
    return prompts;
  }
  if (given->size() * choices > kMaxChoices) {
    throw InputError("prompt", fmt::format("prompt has {} prompts, which times n is more than {}",
                                           given->size(), kMaxChoices));
  }
  std::transform(given->begin(), given->end(), std::back_inserter(prompts), take_prompt);
  return prompts;
}

bool read_policy_logprobs(RequestBody& body) {
  const OrderedJson* mode = body.take("logprobs_mode");
  if (mode != nullptr && *mode != "policy" && *mode != "raw") {
    json::refuse({"logprobs_mode", "raw or policy"}, *mode);
  }
  return mode != nullptr && *mode == "policy";
}

}  // namespace nextok::server::openai
