#include "server/llama/result.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

namespace nextok::server::llama {
namespace {

constexpr std::size_t kMaxResponseFields = 256;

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

}  // namespace

Json result_json(const Service& service, const Reply& reply, std::size_t index) {
  Json timings = {{"cache_n", reply.cached_tokens}};
  add_timings(timings, "prompt", reply.prompt_tokens - reply.cached_tokens, reply.prefill_time);
  add_timings(timings, "predicted", reply.tokens.size(), reply.decode_time);
  return {{"index", index},
          {"stop", true},
          {"stop_type", stop_type(reply.finish_reason)},
          {"truncated", reply.dropped_tokens != 0},
          {"tokens_evaluated", reply.prompt_tokens},
          {"tokens_predicted", reply.tokens.size()},
          {"tokens_cached", reply.prompt_tokens + reply.tokens.size()},
          {"generation_settings", {{"n_ctx", service.engine.info().context}}},
          {"timings", std::move(timings)}};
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

}  // namespace nextok::server::llama
