#include "engine/reply/structured.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/open.h"
#include "nextok/engine/constrain.h"

namespace nextok {
namespace engine {

ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               chat::ReplyFormat& format, std::vector<std::string>& warnings) {
  return model.constraints().for_turn(fields, format, warnings);
}

ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               std::vector<std::string>& warnings) {
  return model.constraints().for_raw_prompt(fields, warnings);
}

std::vector<std::string> set_stops_aside(const json::OrderedJson& fields,
                                         DecodeSettings& settings) {
  std::vector<std::string> warnings;
  const std::optional<std::string> field = chat::json_field(fields);
  if (!field) {
    return warnings;
  }
  for (const auto& [name, was_on] :
       {std::pair("stop", !std::exchange(settings.stop, {}).empty()),
        std::pair("stop_token_ids", !std::exchange(settings.stop_token_ids, {}).empty()),
        std::pair("stop_at_line_break", std::exchange(settings.stop_at_line_break, false))}) {
    if (was_on) {
      warnings.push_back(
          fmt::format("{} has no effect: under {}, a reply ends with its JSON", name, *field));
    }
  }
  return warnings;
}

ConstraintMaker both(ConstraintMaker first, ConstraintMaker second) {
  if (!first || !second) {
    return first ? std::move(first) : std::move(second);
  }
  return [first = std::move(first), second = std::move(second)] {
    std::vector<std::shared_ptr<Constraint>> constraints = first();
    std::ranges::move(second(), std::back_inserter(constraints));
    return constraints;
  };
}

}  // namespace engine

void constrain(const Engine& engine, Request& request, const Grammar& grammar) {
  request.constraints = engine::both(request.constraints,
                                     engine::model_of(engine).constraints().for_grammar(grammar));
}

}  // namespace nextok
