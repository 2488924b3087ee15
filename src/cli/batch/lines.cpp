#include "cli/batch/lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/commands/commands.h"
#include "nextok/engine/events.h"
#include "nextok/engine/report.h"
#include "server/openai/openai.h"

namespace nextok::cli {
namespace {

using server::RequestBody;

constexpr std::size_t kMaxCustomIdBytes = 4096;  // Thousands may wait for their replies.

json::Json read_custom_id(RequestBody& line) {
  const json::OrderedJson* id = line.take("custom_id");
  if (id != nullptr && !id->is_number_integer() &&
      (!id->is_string() || id->get_ref<const std::string&>().size() > kMaxCustomIdBytes)) {
    json::refuse(
        {"custom_id", fmt::format("an integer, or a string of up to {} bytes", kMaxCustomIdBytes)},
        *id);
  }
  return id != nullptr ? json::Json(*id) : json::Json();
}

// In OpenAI's batch form, the request is the line's `body`, and `url` says which kind it is.
RequestBody open_envelope(RequestBody& line, LineNotes& notes) {
  if (const std::string method = line.text("method").value_or("POST"); method != "POST") {
    json::refuse({"method", "POST"}, method);
  }
  const std::optional<std::string> url = line.text("url");
  if (url && url != "/v1/completions" && url != "/v1/chat/completions") {
    json::refuse({"url", "/v1/completions or /v1/chat/completions"}, *url);
  }
  const json::OrderedJson* given = line.take("body");
  if (given == nullptr || !given->is_object()) {
    json::refuse({"body", "a JSON object"}, given != nullptr ? json::Json(*given) : json::Json());
  }
  RequestBody body(given->dump());
  if (const char* key = url == "/v1/completions" ? "prompt" : "messages"; url && !body.has(key)) {
    throw InputError(key, fmt::format("{} is missing, which {} needs", key, *url));
  }
  notes.warnings = line.warnings();
  return body;
}

json::Json choice_json(const BatchResult& result, std::size_t index) {
  json::Json choice = reply_json({}, result.replies[index]);
  for (const char* key : {"prompt_tokens", "usage", "timings", "speculation"}) {
    choice.erase(key);
  }
  if (!result.messages.empty()) {
    add_message(result.messages[index], choice);
  }
  return choice;
}

json::Json with_custom_id(json::Json answer, const LineNotes& notes) {
  if (!notes.custom_id.is_null()) {
    answer["custom_id"] = notes.custom_id;
  }
  return answer;
}

}  // namespace

GenerateRequest read_request_line(std::string_view line, const Engine& engine,
                                  const RequestPolicy& policy, LineNotes& notes) {
  if (line.starts_with('[')) {
    throw InputError("a line must be a JSON object; jq -c '.[]' turns a list into such lines");
  }
  RequestBody body(line);
  notes.custom_id = read_custom_id(body);
  if (body.has("body") && !body.has("prompt") && !body.has("messages")) {
    body = open_envelope(body, notes);
  }
  const bool is_chat = body.take("messages") != nullptr;
  if (is_chat == (body.take("prompt") != nullptr)) {
    throw InputError("prompt", "a request needs either prompt or messages");
  }
  GenerateRequest request;
  const auto read = is_chat ? server::openai::read_chat : server::openai::read_completion;
  const server::openai::ResponseOptions options = read({body, engine, policy}, request);
  if (options.has_echo) {
    throw InputError("echo", "echo is not supported in a batch; `nextok score` scores a text");
  }
  if (options.streams) {
    body.warn("stream has no effect: a batch writes each reply whole");
  }
  if (options.policy_logprobs) {
    body.warn("logprobs_mode has no effect: a batch gives both the raw and the policy's logprobs");
  }
  std::ranges::move(body.warnings(), std::back_inserter(notes.warnings));
  return request;
}

json::Json result_json(const BatchResult& result, LineNotes& notes) {
  json::Json answer = choice_json(result, 0);
  for (std::size_t index = 0; index < result.replies.size(); ++index) {
    if (result.replies.size() > 1) {
      answer["choices"].push_back(choice_json(result, index));
    }
    std::ranges::copy_if(
        result.replies[index].warnings, std::back_inserter(notes.warnings),
        [&](const std::string& each) { return std::ranges::count(notes.warnings, each) == 0; });
  }
  const Usage usage = usage_of(result.replies);
  answer["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                     {"cached_tokens", usage.cached_tokens},
                     {"completion_tokens", usage.completion_tokens}};
  if (!result.messages.empty()) {
    answer["usage"]["reasoning_tokens"] = usage.reasoning_tokens;
  }
  answer["seed"] = result.replies.front().seed;
  answer["warnings"] = notes.warnings;
  return with_custom_id(std::move(answer), notes);
}

json::Json error_json(const InputError& error, const LineNotes& notes) {
  const json::Json param = error.field().empty() ? json::Json() : json::Json(error.field());
  return with_custom_id({{"error", {{"message", error.what()}, {"param", param}}}}, notes);
}

}  // namespace nextok::cli
