#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "nextok/engine/chat.h"
#include "nextok/engine/constrain.h"

namespace nextok::bench {
namespace {

constexpr std::uint64_t kGrammarRounds = 3;
constexpr std::int64_t kGrammarTokens = 64;

constexpr std::string_view kSchema = R"({"type": "array", "minItems": 8, "items": {
  "type": "object", "required": ["name", "age", "role", "biography", "hobbies"], "properties": {
    "name": {"type": "string", "maxLength": 40},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "role": {"enum": ["engineer", "teacher", "doctor"]},
    "biography": {"type": "string"},
    "hobbies": {"type": "array", "items": {"type": "string"}, "maxItems": 3}}}})";

struct Totals {
  void add(const Reply& reply) {
    tokens += static_cast<double>(reply.tokens.size());
    time += reply.decode_time;
    picking += reply.picking_time;
  }

  double tokens = 0;
  std::chrono::duration<double> time = {};
  std::chrono::duration<double, std::micro> picking = {};
};

// The rate of decoding under a JSON schema, against the rate with none: when greedy, at top_k 40,
// and with top_k off. The model needs a chat template.
Figures time_grammar(const Engine& engine) {
  const std::array<ChatMessage, 1> messages = {
      {{.role = "user",
        .content = "List eight people in JSON, with name, age, role, biography and hobbies."}}};
  Request free = Chat(engine).turn(messages, R"({"reasoning_effort": "none"})").request;
  free.settings = {.max_tokens = kGrammarTokens, .ignore_eos = true};
  free.draft = DraftOptions{.source = DraftSource::none};  // The two texts would draft differently.
  Request constrained = free;
  constrain(engine, constrained, Grammar::from_json_schema(kSchema));

  Figures figures;
  for (auto [name, sampling] :
       {std::pair("greedy", SamplingSettings()),
        std::pair("top_k_40", SamplingSettings{.temperature = 0.8, .top_k = 40}),
        std::pair("top_k_off", SamplingSettings{.temperature = 0.8})}) {
    Totals without;
    Totals with;
    for (std::uint64_t round = 0; round < kGrammarRounds; ++round) {
      show_progress(name);
      sampling.seed = round;
      free.sampling = constrained.sampling = sampling;
      without.add(engine.generate(free));
      with.add(engine.generate(constrained));
    }
    const double free_rate = without.tokens / without.time.count();
    const double constrained_rate = with.tokens / with.time.count();
    figures.insert(
        figures.end(),
        {{fmt::format("{}_free", name), free_rate, "tokens/s"},
         {fmt::format("{}_schema", name), constrained_rate, "tokens/s"},
         {fmt::format("{}_share", name), constrained_rate / free_rate, "of the free rate"},
         {fmt::format("{}_pick", name), with.picking.count() / with.tokens, "us"}});
  }
  return figures;
}

struct GrammarArguments {
  cli::ModelArguments model;
  bool json = false;
};

cli::ExitStatus run(const GrammarArguments& arguments) {
  EngineFactory engines(arguments.model);
  const Engine engine = engines.open();
  engines.log_warnings();
  engines.log_summary();
  print_figures(time_grammar(engine), arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_grammar(cli::Command& bench) {
  cli::Command command =
      bench.subcommand("grammar", "The rate of decoding under a JSON schema, and without");
  add_runtime_flags(command, bind_benchmark<GrammarArguments>(command).model);
}

}  // namespace nextok::bench
