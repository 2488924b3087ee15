#include "cli/commands/reply_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/reply/timings.h"
#include "json/logprobs.h"

namespace nextok::cli {
namespace {

std::string aside(bool wanted, const std::string& text) { return wanted ? " (" + text + ")" : ""; }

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
      {"timings", engine::to_json(engine::timings_of({&reply, 1}))},
      {"speculation", {{"drafted", reply.drafted}, {"accepted", reply.accepted}}}};
  if (reply.logprobs) {
    report["logprobs"] = json::write(*reply.logprobs);
  }
  return report;
}

void describe_engine(const Engine& engine, json::Json& report) {
  const std::optional<std::string> fingerprint = engine.system_fingerprint();
  report["runtime"] = engine.info().runtime;
  report["system_fingerprint"] = fingerprint ? json::Json(*fingerprint) : json::Json();
}

std::string closing_line(const SamplingSettings& sampling, const Reply& reply) {
  const engine::Timings timings = engine::timings_of({&reply, 1});
  return fmt::format(
      "seed {}{} | prompt {} tokens{}, {:.0f} ms | reply {} tokens{}, {:.1f} tokens/s | "
      "sampler {:.1f} us/token ({})",
      reply.seed, aside(!uses_seed(sampling), "greedy"), reply.prompt_tokens,
      aside(reply.cached_tokens != 0, fmt::format("{} cached", reply.cached_tokens)),
      timings.prefill_ms, reply.tokens.size(),
      aside(reply.drafted != 0, fmt::format("{} of {} drafts kept", reply.accepted, reply.drafted)),
      timings.tokens_per_second, timings.sample_us_per_token, simd_target());
}

}  // namespace nextok::cli
