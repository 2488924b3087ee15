#include "bench/grammar.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

#include "nextok/engine/chat.h"
#include "nextok/engine/constrain.h"

namespace nextok::bench {
namespace grammar_rates {
namespace {

constexpr std::uint64_t kRounds = 3;
constexpr std::int64_t kTokens = 64;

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

}  // namespace
}  // namespace grammar_rates

Figures time_grammar(const Engine& engine, const std::function<void(std::string_view)>& progress) {
  const std::array<ChatMessage, 1> messages = {
      {{.role = "user",
        .content = "List eight people in JSON, with name, age, role, biography and hobbies."}}};
  Request free = Chat(engine).turn(messages, R"({"reasoning_effort": "none"})").request;
  free.settings = {.max_tokens = grammar_rates::kTokens, .ignore_eos = true};
  free.draft = DraftOptions{.source = DraftSource::none};  // The two texts would draft differently.
  Request held = free;
  constrain(engine, held, Grammar::from_json_schema(grammar_rates::kSchema));

  Figures figures;
  for (auto [name, sampling] :
       {std::pair("greedy", SamplingSettings()),
        std::pair("top_k_40", SamplingSettings{.temperature = 0.8, .top_k = 40}),
        std::pair("top_k_off", SamplingSettings{.temperature = 0.8})}) {
    grammar_rates::Totals without;
    grammar_rates::Totals with;
    for (std::uint64_t round = 0; round < grammar_rates::kRounds; ++round) {
      progress(name);
      sampling.seed = round;
      free.sampling = held.sampling = sampling;
      without.add(engine.generate(free));
      with.add(engine.generate(held));
    }
    const double free_rate = without.tokens / without.time.count();
    const double held_rate = with.tokens / with.time.count();
    figures.insert(figures.end(),
                   {{fmt::format("{}_free", name), free_rate, "tokens/s"},
                    {fmt::format("{}_schema", name), held_rate, "tokens/s"},
                    {fmt::format("{}_share", name), held_rate / free_rate, "of the free rate"},
                    {fmt::format("{}_pick", name), with.picking.count() / with.tokens, "us"}});
  }
  return figures;
}

}  // namespace nextok::bench
