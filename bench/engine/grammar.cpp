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

constexpr std::uint64_t kGrammarRounds = 5;
constexpr std::int64_t kGrammarTokens = 64;

constexpr std::string_view kSchema = R"({"type": "array", "minItems": 8, "items": {
  "type": "object", "required": ["name", "age", "role", "biography", "hobbies"], "properties": {
    "name": {"type": "string", "maxLength": 40},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "role": {"enum": ["engineer", "teacher", "doctor"]},
    "biography": {"type": "string"},
    "hobbies": {"type": "array", "items": {"type": "string"}, "maxItems": 3}}}})";

// Each token of these two strings leads to a new count.
constexpr std::string_view kMaxLength = R"({"type": "array", "minItems": 50,
  "items": {"type": "string", "minLength": 60, "maxLength": 100}})";
constexpr std::string_view kPattern = R"({"type": "array", "minItems": 50,
  "items": {"type": "string", "minLength": 60, "maxLength": 100, "pattern": "^[A-Za-z ,.]*$"}})";

constexpr std::string_view kLongKeys = R"({"type": "array", "minItems": 8, "items": {
  "additionalProperties": {"type": "boolean"}, "required": ["has_a_valid_driving_licence",
    "is_willing_to_relocate_abroad", "has_completed_a_university_degree",
    "agrees_to_the_terms_of_service", "wants_to_receive_the_newsletter"]}})";

struct Case {
  std::string_view name;
  std::string_view schema;
  SamplingSettings sampling;
  // Most cases have no drafts, since the two texts would draft differently.
  DraftSource drafts = DraftSource::none;
};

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

// The rate of decoding under a JSON schema, against the rate with none. The model needs a chat
// template.
Figures time_grammar(const Engine& engine) {
  const std::array<ChatMessage, 1> messages = {
      {{.role = "user",
        .content = "List eight people in JSON, with name, age, role, biography and hobbies."}}};
  Request free = Chat(engine).turn(messages, R"({"reasoning_effort": "none"})").request;
  free.settings = {.max_tokens = kGrammarTokens, .ignore_eos = true};

  const SamplingSettings unfiltered = {.temperature = 0.8};
  Figures figures;
  for (auto [name, schema, sampling, drafts] :
       {Case{"greedy", kSchema, {}}, Case{"top_k_40", kSchema, {.temperature = 0.8, .top_k = 40}},
        Case{"top_k_off", kSchema, unfiltered}, Case{"max_length", kMaxLength, unfiltered},
        Case{"pattern", kPattern, unfiltered},
        Case{"long_keys", kLongKeys, unfiltered, DraftSource::lookup}}) {
    free.draft = DraftOptions{.source = drafts};
    Request constrained = free;
    constrain(engine, constrained, Grammar::from_json_schema(schema));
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
