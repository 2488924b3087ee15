// The input is a JSON object with a route's path and a request's body. The route runs in this
// process, on a tiny model and with no socket.

#include <map>

#include "fuzz/fuzz.h"
#include "runtime/tiny_model.h"
#include "server/anthropic/anthropic.h"
#include "server/limits.h"
#include "server/llama/routes.h"
#include "server/openai/openai.h"
#include "server/routes/routes.h"

namespace nextok::fuzz {
namespace {

constexpr const char* kTemplate =
    "{% for t in tools or [] %}{{ t.function.name }}{% endfor %}"
    "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}"
    "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}{% endfor %}"
    "{% if add_generation_prompt and enable_thinking %}<think>{% endif %}";

server::Service make_service() {
  static const test::TinyModel model;
  const Engine engine(model.path().string(),
                      {.threads = 1, .context = 128, .chat_template = kTemplate});
  // Short replies and a fixed seed make a run quick, and let it be repeated.
  RequestPolicy policy = {.limits = server::kRequestLimits, .context = engine.info().context};
  policy.limits.reply_tokens = 4;
  policy.defaults.set(&SamplingSettings::seed, 1, Source::server);
  return {.engine = engine,
          .options = {.model_name = "tiny"},
          .policy = policy,
          .system_fingerprint = std::async([] { return json::Json("fp_0"); }),
          .admission = server::Admission(1)};
}

void check_events(std::string_view stream) {
  for (std::size_t end = 0; !stream.empty() && stream != "data: [DONE]\n\n";
       stream.remove_prefix(end + 2)) {
    if (stream.starts_with("event: ")) {
      stream.remove_prefix(stream.find('\n') + 1);
    }
    end = stream.find("\n\n");
    require(stream.starts_with("data: ") && end != std::string_view::npos &&
                json::Json::accept(stream.substr(6, end - 6)),
            "a stream is events of JSON, and then any [DONE]");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {
      R"({"path": "/v1/completions", "body": {"prompt": ["b", [1, 260]], "n": 2, "echo": true,
          "logprobs": 2, "max_tokens": 1, "temperature": 0.5, "top_p": 0.9, "logit_bias": {"5": 1},
          "stop": ["é"], "user": "u"}})",
      R"({"path": "/v1/completions", "body": {"prompt": "b", "grammar": "root ::= [a-c]+",
          "token_healing": true, "stream": true, "stream_options": {"include_usage": true}}})",
      R"({"path": "/v1/chat/completions", "body": {"messages": [{"role": "user", "content":
          [{"type": "text", "text": "b"}]}], "logprobs": true, "top_logprobs": 1, "response_format":
          {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "integer"}}}}})",
      R"({"path": "/v1/chat/completions", "body": {"messages": [{"role": "assistant", "tool_calls":
          [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
          {"role": "tool", "tool_call_id": "1", "content": "b"}], "tool_choice": "required", "tools":
          [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
          "chat_template_kwargs": {"enable_thinking": true}, "stream": true}})",
      R"({"path": "/v1/responses", "body": {"instructions": "b", "input": [{"role": "user",
          "content": [{"type": "input_text", "text": "b"}]}, {"type": "reasoning", "summary": []},
          {"type": "function_call", "call_id": "1", "namespace": "n", "name": "f", "arguments": ""},
          {"type": "function_call_output", "call_id": "1", "output": "b"}], "tools": [{"type":
          "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}]}], "tool_choice":
          {"type": "function", "name": "n.f"}, "reasoning": {"effort": "auto"}, "stream": true}})",
      R"({"path": "/v1/responses", "body": {"input": "b", "top_logprobs": 1, "truncation": "auto",
          "text": {"format": {"type": "json_schema", "schema": {"type": "integer"}}}}})",
      R"({"path": "/v1/messages", "body": {"system": "x-anthropic-billing-header: a=1; b", "messages":
          [{"role": "assistant", "content": [{"type": "thinking", "thinking": "b"}, {"type":
          "tool_use", "id": "1", "name": "f", "input": {}}]}, {"role": "user", "content": [{"type":
          "tool_result", "tool_use_id": "1", "content": "b"}]}], "tools": [{"name": "f"}], "thinking":
          {"type": "enabled", "budget_tokens": 1}, "stop_sequences": ["a"], "stream": true}})",
      R"({"path": "/v1/messages/count_tokens", "body": {"messages": [{"role": "user", "content": "b"}],
          "output_config": {"format": {"type": "json_schema", "schema": {"type": "integer"}}}}})",
      R"({"path": "/completion", "body": {"prompt": "b", "n_predict": 2, "n_probs": 1, "stop": "",
          "logit_bias": [["ab", -5], [7, false]], "repeat_last_n": 8, "presence_penalty": 1,
          "samplers": ["penalties", "temperature", "top_p"], "temperature": 2, "top_p": 0.5}})",
      R"({"path": "/autocomplete", "body": {"text": "Dr. é", "candidates": 3, "max_words": 2,
          "min_confidence": 0.001, "banned_strings": ["ab", "é"], "max_tokens": 4}})",
      R"({"path": "/infill", "body": {"input_prefix": "a\n", "prompt": " b", "input_suffix": "c",
          "input_extra": [{"filename": "f", "text": "d"}], "n_predict": 4, "n_indent": 1,
          "n_cmpl": 2, "response_fields": ["content", "timings/prompt_n"]}})",
      R"({"path": "/score", "body": {"prompt": "b ", "candidates": ["a", "ab"],
          "cache_prompt": false}})",
      R"({"path": "/score", "body": {"messages": [{"role": "user", "content": "b"}], "system": "a",
          "candidates": ["b", "é"], "chat_template_kwargs": {"enable_thinking": true}}})",
      R"({"path": "/tokenize", "body": {"prompt": "<s> aé", "parse_special": true}})",
      R"({"path": "/detokenize", "body": {"tokens": [1, 259, 198]}})"};
}

void run(std::string_view input) {
  static server::Service service = make_service();
  static const std::map<json::Json, server::HttpResponse (*)(server::RequestContext&)> routes = {
      {"/v1/completions", server::openai::completions},
      {"/v1/chat/completions", server::openai::chat_completions},
      {"/v1/responses", server::openai::responses},
      {"/v1/messages", server::anthropic::messages},
      {"/v1/messages/count_tokens", server::anthropic::count_tokens},
      {"/completion", server::llama::completion},
      {"/autocomplete", server::autocomplete},
      {"/infill", server::llama::infill},
      {"/score", server::score_candidates},
      {"/tokenize", server::tokenize},
      {"/detokenize", server::detokenize}};

  const json::OrderedJson given = json::parse_ordered(input);
  const auto route = given.contains("path") ? routes.find(given["path"]) : routes.end();
  if (route == routes.end() || !given.contains("body")) {
    return;
  }
  server::RequestContext context = {
      .service = service,
      .body = server::RequestBody(given["body"].dump()),
      .ticket = std::make_unique<server::Ticket>(service.admission, [] { return false; })};
  try {
    const server::HttpResponse response = route->second(context);
    if (!response.stream) {
      require(json::Json::accept(response.body), "a response is JSON");
      return;
    }
    std::string stream;
    response.stream([&](std::string_view bytes) { return !stream.append(bytes).empty(); });
    check_events(stream);
  } catch (const server::HttpError& error) {
    require(error.status() < 500, error.what());
    throw;
  } catch (const Error& error) {
    require(dynamic_cast<const InputError*>(&error) != nullptr, error.what());  // Or it is a 500.
    throw;
  }
}

}  // namespace nextok::fuzz
