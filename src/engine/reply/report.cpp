#include "nextok/engine/report.h"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "nextok/engine/events.h"
#include "nextok/json/logprobs.h"

namespace nextok {
namespace {

json::Json candidate_json(const Candidate& candidate) {
  const Reply& reply = candidate.reply;
  json::Json words = json::Json::array();
  for (const Word& word : candidate.words) {
    // JSON holds whole characters, so the first word has the bytes that were typed, as `text` does.
    const std::string typed = reply.text.substr(0, words.empty() ? reply.replaced_bytes : 0);
    words.push_back({{"text", typed + word.text}, {"confidence", word.confidence}});
  }
  json::Json report = {{"confidence", candidate.confidence},
                       {"words", std::move(words)},
                       {"replaced_bytes", reply.replaced_bytes}};
  json::Json whole = reply_json({}, reply);
  for (const char* key : {"text", "tokens", "finish_reason", "logprobs"}) {
    if (whole.contains(key)) {
      report[key] = std::move(whole[key]);
    }
  }
  return report;
}

}  // namespace

json::Json reply_json(std::span<const Token> prompt, const Reply& reply) {
  json::Json report{
      {"text", reply.text},
      {"tokens", reply.tokens},
      {"prompt_tokens", std::vector(prompt.begin(), prompt.end())},
      {"finish_reason", reply.finish_reason == FinishReason::length ? "length" : "stop"},
      {"usage",
       {{"prompt_tokens", prompt.size()},
        {"cached_tokens", reply.cached_tokens},
        {"completion_tokens", reply.tokens.size()}}},
      {"timings", by_name(timings_of({&reply, 1}))},
      {"speculation", {{"drafted", reply.drafted}, {"accepted", reply.accepted}}}};
  if (reply.logprobs) {
    report["logprobs"] = json::write(*reply.logprobs);
  }
  return report;
}

json::Json completion_json(const Completion& completion) {
  Candidate best = completion.best();
  const std::size_t generated = best.reply.tokens.size();
  json::Json report = reply_json(completion.prompt, best.reply);
  if (completion.candidates.empty()) {
    best.words.clear();
    best.reply.text.clear();
    best.reply.tokens.clear();
    best.reply.replaced_bytes = 0;
    best.reply.logprobs.reset();
    report.erase("logprobs");
  }
  report.update(candidate_json(best));
  report["usage"]["completion_tokens"] = generated;
  json::Json& list = report["candidates"] = json::Json::array();
  std::ranges::transform(completion.candidates, std::back_inserter(list), candidate_json);
  report["withheld"] = completion.withheld.size();
  return report;
}

}  // namespace nextok
