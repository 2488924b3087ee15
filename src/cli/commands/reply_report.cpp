#include "cli/commands/reply_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/terminal/console.h"
#include "nextok/engine/events.h"
#include "nextok/json/options.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {
namespace {

std::string aside(bool wanted, const std::string& text) { return wanted ? " (" + text + ")" : ""; }

}  // namespace

void print_report(json::Json report, const Engine& engine, const ReplySettings& settings,
                  std::span<const std::string> warnings) {
  const std::optional<std::string> fingerprint = engine.system_fingerprint();
  report["runtime"] = engine.info().runtime;
  report["system_fingerprint"] = fingerprint ? json::Json(*fingerprint) : json::Json();
  report["settings"] = json::report(settings);
  report["warnings"] = std::vector(warnings.begin(), warnings.end());
  print(json::dump(report) + "\n");
}

std::string closing_line(const ReplySettings& settings, const Reply& reply) {
  const Timings timings = timings_of({&reply, 1});
  return fmt::format(
      "seed {}{} | prompt {} tokens{}, {:.0f} ms | reply {} tokens{}, {:.1f} tokens/s | "
      "sampler {:.1f} us/token ({})",
      reply.seed, aside(!uses_seed(settings.part<SamplingSettings>()), "greedy"),
      reply.prompt_tokens,
      aside(reply.cached_tokens != 0, fmt::format("{} cached", reply.cached_tokens)),
      timings.prefill_ms, reply.tokens.size(),
      aside(reply.drafted != 0, fmt::format("{} of {} drafts kept", reply.accepted, reply.drafted)),
      timings.tokens_per_second, timings.sample_us_per_token, simd_target());
}

}  // namespace nextok::cli
