// The field `samplers`, which lists the samplers that run, in their order.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "server/llama/settings.h"
#include "server/settings.h"

namespace nextok::server::llama {
namespace {

using S = SamplingSettings;

// In the order in which nextok runs them.
enum class Stage : std::uint8_t {
  penalties,
  dry,
  top_n_sigma,
  top_k,
  typical_p,
  top_p,
  min_p,
  xtc,
  temperature
};

struct StageName {
  Stage stage;
  std::string_view name;
  char letter;  // `samplers` may be a string of these.
};

constexpr auto kStageNames = std::to_array<StageName>({
    {Stage::penalties, "penalties", 'e'},
    {Stage::dry, "dry", 'd'},
    {Stage::top_n_sigma, "top_n_sigma", 's'},
    {Stage::top_k, "top_k", 'k'},
    {Stage::typical_p, "typ_p", 'y'},
    {Stage::top_p, "top_p", 'p'},
    {Stage::min_p, "min_p", 'm'},
    {Stage::xtc, "xtc", 'x'},
    {Stage::temperature, "temperature", 't'},
    {Stage::typical_p, "typical_p", 'y'},
    {Stage::temperature, "temp", 't'},
});

// Presets list these too. Their own settings, which are refused, would turn them on.
constexpr auto kAlwaysOff = std::to_array<std::string_view>({"tfs_z", "adaptive_p", "f", "a"});

std::string_view name_of(Stage stage) {
  return std::ranges::find(kStageNames, stage, &StageName::stage)->name;
}

// Calls visit(stage, name, field, value that turns it off) for each setting that can turn a stage
// on.
template <class Visit>
void for_each_switch(const Visit& visit) {
  visit(Stage::penalties, "repetition_penalty", &S::repetition_penalty, 1.0);
  visit(Stage::penalties, "presence_penalty", &S::presence_penalty, 0.0);
  visit(Stage::penalties, "frequency_penalty", &S::frequency_penalty, 0.0);
  visit(Stage::dry, "dry_multiplier", &S::dry_multiplier, 0.0);
  visit(Stage::top_n_sigma, "top_n_sigma", &S::top_n_sigma, 0.0);
  visit(Stage::top_k, "top_k", &S::top_k, std::int64_t{0});
  visit(Stage::typical_p, "typical_p", &S::typical_p, 1.0);
  visit(Stage::top_p, "top_p", &S::top_p, 1.0);
  visit(Stage::min_p, "min_p", &S::min_p, 0.0);
  visit(Stage::xtc, "xtc_probability", &S::xtc_probability, 0.0);
  visit(Stage::temperature, "temperature", &S::temperature, 1.0);
  visit(Stage::temperature, "dynatemp_range", &S::dynatemp_range, 0.0);
}

std::vector<Stage> read_stages(const OrderedJson& given) {
  const json::Rule rule = {"samplers", "a list of up to 32 of llama.cpp's names for samplers"};
  std::vector<std::string> names;
  json::read(given, rule, names);
  if (given.is_string() && names.front().size() <= 32) {
    names.clear();
    for (const char letter : given.get_ref<const std::string&>()) {
      names.emplace_back(1, letter);
    }
  }
  if (names.size() > 32) {
    json::refuse(rule, given);
  }
  std::vector<Stage> stages;
  for (const std::string& name : names) {
    const auto* known = std::ranges::find_if(kStageNames, [&](const StageName& each) {
      return name == each.name || name == std::string_view(&each.letter, 1);
    });
    if (known == kStageNames.end() && std::ranges::count(kAlwaysOff, name) == 0) {
      throw InputError("samplers",
                       fmt::format("samplers has {}, which is not supported", json::excerpt(name)));
    }
    // Presets have both spellings of typical_p, side by side.
    if (known != kStageNames.end() && std::ranges::count(stages, known->stage) == 0) {
      stages.push_back(known->stage);
    }
  }
  return stages;
}

[[noreturn]] void refuse_order(Stage first, Stage second) {
  throw InputError(
      "samplers", fmt::format("samplers has {} before {}, and both are on; the order is penalties, "
                              "dry, top_n_sigma, top_k, typ_p, top_p, min_p, xtc, with temperature "
                              "last or just after dry",
                              name_of(first), name_of(second)));
}

// Returns whether the temperature comes before the filters. `stages` are those that are on.
bool check_order(std::vector<Stage> stages, bool is_dynamic) {
  const auto temperature = std::ranges::find(stages, Stage::temperature);
  const bool is_first = stages.end() - temperature > 1;
  if (is_first) {
    // A fixed temperature does not change what top_n_sigma and top_k keep.
    const Stage last_before = is_dynamic ? Stage::dry : Stage::top_k;
    const bool is_late = temperature != stages.begin() && temperature[-1] > last_before;
    if (is_late || temperature[1] <= Stage::dry) {
      refuse_order(Stage::temperature, temperature[1]);
    }
    stages.erase(temperature);
  }
  if (const auto late = std::ranges::is_sorted_until(stages); late != stages.end()) {
    refuse_order(late[-1], *late);
  }
  return is_first;
}

}  // namespace

void read_samplers(const ReadContext& context, Options& options) {
  const OrderedJson* given = context.body.take("samplers");
  if (given == nullptr) {
    return;
  }
  std::vector<Stage> stages = read_stages(*given);
  const ReplySettings settings = settings_in_effect(context.engine, context.policy, options);
  std::vector<Stage> on;
  for_each_switch([&](Stage stage, std::string_view name, auto field, auto off) {
    const auto value = settings.get(field);
    const bool is_off_below = stage == Stage::top_k || stage == Stage::top_n_sigma;
    if (value == off || (is_off_below && value < off)) {
      return;
    }
    if (std::ranges::count(stages, stage) != 0) {
      on.push_back(stage);
      return;
    }
    if (options.is_given(name)) {
      context.body.warn(
          fmt::format("{} has no effect: samplers leaves out {}", name, name_of(stage)));
    }
    options.set(field, stage == Stage::temperature ? off : S().*field);
  });
  std::erase_if(stages, [&](Stage stage) { return std::ranges::count(on, stage) == 0; });
  const bool is_first = check_order(stages, settings.get(&S::dynatemp_range) > 0);
  if (is_first != settings.get(&S::temperature_first) && stages.size() > 1 &&
      std::ranges::count(stages, Stage::temperature) != 0) {
    if (options.is_given("temperature_first")) {
      throw InputError("samplers", "samplers contradicts temperature_first");
    }
    options.set(&S::temperature_first, is_first);
  }
}

}  // namespace nextok::server::llama
