#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/utf8.h"
#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kPhrases = 1000;
constexpr std::uint64_t kPhraseRounds = 21;
constexpr std::int64_t kPhraseTokens = 64;

// The hardest list that never matches: each phrase is a few tokens of the reply, and then text that
// the reply lacks. So some tokens are held back at every step.
std::vector<std::string> near_misses(const Engine& engine, const Reply& reply) {
  std::vector<std::string> phrases;
  for (std::size_t index = 0; index < kPhrases; ++index) {
    std::string start;
    for (const Token token :
         std::span(reply.tokens).subspan(index % (reply.tokens.size() - 3), 3)) {
      start += engine.vocabulary().text(token);
    }
    phrases.push_back(fmt::format("{} <{}>", base::to_utf8(start), index));
  }
  return phrases;
}

// Times whole calls, so compiling the phrases counts.
Figures time_phrases(const Engine& engine) {
  Request free = engine.request("Once upon a time, there was");
  free.settings = {.max_tokens = kPhraseTokens, .ignore_eos = true};
  Samples without;
  Samples with;
  Samples ratios;
  for (std::uint64_t round = 0; round < kPhraseRounds; ++round) {
    show_progress(fmt::format("round {} of {}", round + 1, kPhraseRounds));
    free.sampling = {.temperature = 0.8, .top_k = 40, .seed = round};
    const Reply expected = engine.generate(free);
    Request banning = free;
    banning.settings.banned_strings = near_misses(engine, expected);
    const auto milliseconds = [&](const Request& request) {
      Reply reply;
      const double time = microseconds_of([&] { reply = engine.generate(request); }) / 1000;
      if (reply.tokens != expected.tokens) {
        throw Error("a reply has changed, though no phrase should match");
      }
      return time;
    };
    const double plain = milliseconds(free);
    const double banned = milliseconds(banning);
    without.add(plain);
    with.add(banned);
    ratios.add(banned / plain);
  }
  return {{"64 tokens, no phrases", without.median(), "ms"},
          {"64 tokens, 1,000 phrases", with.median(), "ms"},
          {"with against without", ratios.median(), "x"}};
}

struct PhrasesArguments {
  cli::ModelArguments model;
  bool json = false;
};

cli::ExitStatus run(const PhrasesArguments& arguments) {
  EngineFactory engines(arguments.model);
  const Figures figures = time_phrases(engines.open());
  engines.log_warnings();
  engines.log_summary();
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_phrases(cli::Command& bench) {
  cli::Command command =
      bench.subcommand("phrases", "The time for a reply with 1,000 banned strings, and with none");
  add_engine_flags(command, bind_benchmark<PhrasesArguments>(command).model);
}

}  // namespace nextok::bench
