#include "bench/decode/speculation.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/timing.h"

namespace nextok::bench {
namespace {

constexpr int kRepeats = 3;
constexpr std::int64_t kTokens = 128;

struct Task {
  std::string_view name;
  std::string_view prompt;
};

// Plain continuations, so that they work on a model with no chat template too.
constexpr std::array<Task, 3> kTasks = {{
    {"edit a text",
     "Draft:\nThe ferry to the island leaves at seven in the morning and takes a little under two "
     "hours. Passengers who bring a bicycle should arive twenty minutes early, because the crew "
     "loads those first. There is a small kitchen on the upper deck that sells coffee, soup and "
     "sandwiches, but it closes in rough wether. On the island, the bus meets every boat and stops "
     "at the school, the chapel and the north beach. The last ferry home leaves at half past six, "
     "and in winter it is often cancelled, so visitors should check the notice at the harbour "
     "office before they walk far. Tickets bought on board cost the same as those bought ashore, "
     "and children under five travel free.\n\nThe same text with its spelling corrected:\nThe "
     "ferry"},
    {"edit a function",
     "def summarise_orders(orders, minimum):\n    totals = {}\n    skipped = []\n    for order in "
     "orders:\n        if order[\"status\"] == \"cancelled\":\n            "
     "skipped.append(order[\"id\"])\n"
     "            continue\n        amount = order[\"price\"] * order[\"quantity\"]\n        if "
     "amount < "
     "minimum:\n            continue\n        customer = order[\"customer\"].strip().lower()\n     "
     "   "
     "totals[customer] = totals.get(customer, 0) + amount\n    ranking = sorted(totals.items(), "
     "key=lambda item: item[1], reverse=True)\n    return ranking, skipped\n\n\n# The same "
     "function, "
     "with the argument orders renamed to sales:\ndef summarise_orders(sales, minimum):\n    "
     "totals"},
    {"write a story", "The lighthouse keeper had not seen a ship in nine years, until"},
}};

struct ModeResults {
  DraftOptions draft;
  Samples speed_ups = {};
  std::size_t drafted = 0;
  std::size_t accepted = 0;
};

double tokens_per_second(const Reply& reply) {
  return static_cast<double>(reply.tokens.size() - 1) /
         std::chrono::duration<double>(reply.decode_time).count();
}

// The share of a reply that lies in runs of four tokens which the prompt has too.
double copied_share(std::span<const Token> prompt, std::span<const Token> reply) {
  constexpr std::size_t kRun = 4;
  std::size_t copied = 0;
  std::size_t counted_to = 0;
  for (std::size_t end = kRun; end <= reply.size(); ++end) {
    if (!std::ranges::search(prompt, reply.subspan(end - kRun, kRun)).empty()) {
      copied += std::min(kRun, end - counted_to);
      counted_to = end;
    }
  }
  return static_cast<double>(copied) / static_cast<double>(reply.size());
}

// Each round has a new seed, and runs once without drafts and then once in each mode.
void time_task(const Engine& engine, const std::string& name, Request request,
               std::vector<ModeResults> modes, Figures& figures) {
  Samples plain;
  Samples copied;
  for (int round = 0; round < kRepeats; ++round) {
    show_progress(name);
    request.sampling->seed = round;
    request.draft = {.source = DraftSource::none};
    const Reply plain_reply = engine.generate(request);
    const double plain_rate = tokens_per_second(plain_reply);
    copied.add(100 * copied_share(request.prompt, plain_reply.tokens));
    plain.add(plain_rate);
    for (ModeResults& results : modes) {
      show_progress(name);
      request.draft = results.draft;
      const Reply reply = engine.generate(request);
      results.speed_ups.add(tokens_per_second(reply) / plain_rate);
      results.drafted += reply.drafted;
      results.accepted += reply.accepted;
    }
  }
  figures.push_back({name + ", no drafts", plain.median(), "tokens/s"});
  figures.push_back({name + ", copied from the prompt", copied.median(), "%"});
  for (const ModeResults& results : modes) {
    const std::string mode = name + ", " + std::string(to_string(results.draft.mode));
    const auto drafted = static_cast<double>(results.drafted);
    figures.push_back({mode + ", speed", results.speed_ups.median(), "x"});
    figures.push_back({mode + ", drafts for each token", drafted / (kRepeats * kTokens), ""});
    if (results.drafted > 0) {
      figures.push_back(
          {mode + ", accepted", 100 * static_cast<double>(results.accepted) / drafted, "%"});
    }
  }
}

}  // namespace

Figures time_speculation(const Engine& engine) {
  const DraftSource drafter = engine.info().draft.source;
  const ModeResults match = {.draft = {.source = drafter}};
  const ModeResults coupled = {.draft = {.source = drafter, .mode = DraftMode::coupled}};
  const ModeResults rejection = {
      .draft = {.source = drafter, .mode = DraftMode::rejection, .tokens = 3}};
  Figures figures;
  for (const auto& [name, prompt] : kTasks) {
    Request request = engine.request(prompt);
    request.settings = {.max_tokens = kTokens, .ignore_eos = true};
    request.sampling = SamplingSettings{};
    time_task(engine, std::string(name) + ", greedy", request, {match}, figures);
    request.sampling = SamplingSettings{.temperature = 0.7, .top_k = 40};
    time_task(engine, std::string(name) + ", sampled", request, {match, coupled, rejection},
              figures);
    // At 0.7 a small model often leaves an edit and writes something else. At 0.3 it seldom does.
    request.sampling->temperature = 0.3;
    time_task(engine, std::string(name) + ", sampled at 0.3", request, {match}, figures);
  }
  return figures;
}

}  // namespace nextok::bench
