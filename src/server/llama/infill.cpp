// Fill-in-the-middle, as llama.vim and llama.vscode ask for it.

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "server/completion.h"
#include "server/llama/result.h"
#include "server/llama/routes.h"

namespace nextok::server::llama {
namespace {

constexpr std::int64_t kDefaultTokens = 128;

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

CompleteOptions read_options(RequestBody& body) {
  // The plug-ins list a sampler that nextok lacks, and no temperature.
  if (!body.take_out("samplers").empty()) {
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

Json candidate_json(const Service& service, const Completion& completion, std::size_t index) {
  const Candidate& candidate = completion.candidates[index];
  Json result = result_json(service, candidate.reply, index);
  result["content"] = candidate.text;
  result["confidence"] = candidate.confidence;
  result["truncated"] = completion.is_truncated;
  return result;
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
    results.push_back(only(candidate_json(context.service, completion, index), paths, body));
    results.back()["nextok"] = {{"seed", seed}, {"warnings", body.warnings()}};
  }
  return {json::dump(wants_list ? results : results.front())};
}

}  // namespace nextok::server::llama
