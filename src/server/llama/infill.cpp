// Fill-in-the-middle, as llama.vim and llama.vscode ask for it.

#include <fmt/format.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "server/completion.h"
#include "server/llama/routes.h"

namespace nextok::server::llama {
namespace {

constexpr std::int64_t kDefaultTokens = 128;
constexpr std::size_t kMaxResponseFields = 256;

std::optional<std::int64_t> read_limit(RequestBody& body, std::string_view key) {
  std::optional<std::int64_t> limit;
  if (const OrderedJson* value = body.take(key)) {
    json::read(*value, {key, "an integer from -1 to 2147483647", {-1, INT32_MAX}}, limit.emplace());
  }
  return limit;
}

std::optional<std::chrono::milliseconds> read_time(RequestBody& body, std::string_view key) {
  const std::int64_t time = read_limit(body, key).value_or(0);
  return time > 0 ? std::optional(std::chrono::milliseconds(time)) : std::nullopt;
}

std::vector<Snippet> read_snippets(RequestBody& body) {
  const json::Rule rule = {"input_extra", "a list of objects, each with a text and any filename"};
  std::vector<Snippet> snippets;
  const OrderedJson* chunks = body.take(rule.name);
  if (chunks == nullptr) {
    return snippets;
  }
  if (!chunks->is_array()) {
    json::refuse(rule, *chunks);
  }
  for (const OrderedJson& chunk : *chunks) {
    const OrderedJson* text = json::given(chunk, "text");
    const OrderedJson* name = json::given(chunk, "filename");
    if (text == nullptr || !text->is_string() || (name != nullptr && !name->is_string())) {
      json::refuse(rule, chunk);
    }
    snippets.push_back({name != nullptr ? name->get<std::string>() : "", text->get<std::string>()});
  }
  return snippets;
}

std::vector<std::string> read_response_fields(RequestBody& body) {
  const json::Rule rule = {"response_fields", "a list of up to 256 strings"};
  std::vector<std::string> paths;
  if (const OrderedJson* value = body.take(rule.name)) {
    json::read(*value, rule, paths);
    if (paths.size() > kMaxResponseFields) {
      json::refuse(rule, *value);
    }
  }
  return paths;
}

CompleteOptions read_options(RequestBody& body) {
  if (const std::optional<std::int64_t> tokens = read_limit(body, "n_predict")) {
    body.imply("max_tokens", *tokens);
  }
  if (const OrderedJson* samplers = body.take("samplers");
      samplers != nullptr && !samplers->empty()) {
    body.warn("samplers has no effect: the order of the samplers is fixed");
  }
  return {.suffix = body.text("input_suffix").value_or(""),
          .candidates = body.count("n_cmpl", 1, kMaxCandidates).value_or(1),
          .settings = {.max_tokens = kDefaultTokens, .token_healing = true},
          .snippets = read_snippets(body),
          .lines = {.min_indent = body.count("n_indent", 0, INT32_MAX).value_or(0),
                    .prompt_time = read_time(body, "t_max_prompt_ms"),
                    .reply_time = read_time(body, "t_max_predict_ms")}};
}

void add_timings(Json& timings, std::string_view phase, std::size_t tokens,
                 std::chrono::duration<double, std::milli> time) {
  const auto count = static_cast<double>(tokens);
  timings[fmt::format("{}_n", phase)] = tokens;
  timings[fmt::format("{}_ms", phase)] = time.count();
  timings[fmt::format("{}_per_token_ms", phase)] = tokens != 0 ? time.count() / count : 0.0;
  timings[fmt::format("{}_per_second", phase)] =
      time.count() > 0 ? 1000 * count / time.count() : 0.0;
}

std::string_view stop_type(FinishReason reason) {
  if (reason == FinishReason::length) {
    return "limit";
  }
  return reason == FinishReason::end_token ? "eos" : "word";
}

Json result_json(const Service& service, const Completion& completion, std::size_t index) {
  const Candidate& candidate = completion.candidates[index];
  const Reply& reply = candidate.reply;
  Json timings = {{"cache_n", reply.cached_tokens}};
  add_timings(timings, "prompt", reply.prompt_tokens - reply.cached_tokens, reply.prefill_time);
  add_timings(timings, "predicted", reply.tokens.size(), reply.decode_time);
  return {{"index", index},
          {"content", candidate.text},
          {"confidence", candidate.confidence},
          {"stop", true},
          {"stop_type", stop_type(reply.finish_reason)},
          {"truncated", completion.is_truncated},
          {"tokens_evaluated", reply.prompt_tokens},
          {"tokens_predicted", reply.tokens.size()},
          {"tokens_cached", reply.prompt_tokens + reply.tokens.size()},
          {"generation_settings", {{"n_ctx", service.engine.info().context}}},
          {"timings", std::move(timings)}};
}

// A path such as timings/prompt_n becomes a key of its own. No paths keep all.
Json only(Json result, std::span<const std::string> paths, RequestBody& body) {
  if (paths.empty()) {
    return result;
  }
  result.update(result.flatten());
  Json kept = Json::object();
  for (const std::string& path : paths) {
    if (const std::string key = result.contains(path) ? path : "/" + path; result.contains(key)) {
      kept[path] = result[key];
    } else if (!path.empty()) {
      body.warn(fmt::format("in response_fields, {} has no effect", json::excerpt(path)));
    }
  }
  return kept;
}

}  // namespace

HttpResponse infill(RequestContext& context) {
  RequestBody& body = context.body;
  const std::optional<std::string> prefix = body.text("input_prefix");
  if (!prefix) {
    throw InputError("input_prefix", "input_prefix is required: what stands before the caret");
  }
  std::string text = *prefix + body.text("prompt").value_or("");
  CompleteOptions options = read_options(body);
  const std::vector<std::string> paths = read_response_fields(body);
  const bool wants_list = options.candidates > 1;
  if (!context.service.engine.model().info().can_infill) {
    body.warn(
        "the model has no fill-in-the-middle tokens, so it completes from the prefix, and "
        "input_suffix has no effect");
    options.suffix.reset();
    text = text.empty() ? "\n" : text;  // Such a model may have no token to start from.
  }

  const auto [completion, settings] = serve_completion(context, text, std::move(options));
  if (body.has("logprob_level")) {
    body.warn("logprob_level has no effect: /infill gives no logprobs, and /autocomplete does");
  }
  const Json seed = settings.get(&SamplingSettings::seed).value();
  Json results = Json::array();
  for (std::size_t index = 0; index < completion.candidates.size(); ++index) {
    results.push_back(only(result_json(context.service, completion, index), paths, body));
    results.back()["nextok"] = {{"seed", seed}, {"warnings", body.warnings()}};
  }
  return {json::dump(wants_list ? results : results.front())};
}

}  // namespace nextok::server::llama
