#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "chat/prompt/request.h"

namespace nextok::chat {
namespace {

constexpr auto kEfforts = std::to_array<std::string_view>(
    {"none", "auto", "minimal", "low", "medium", "high", "xhigh", "max"});
// The variables with which templates turn reasoning on and off.
constexpr std::array kThinkingSwitches = {"enable_thinking", "thinking"};

// Sets the template's variable for an effort. False if the template reads no such variable.
bool set_effort(const Field& effort, const Field& kwargs, const Template& jinja,
                OrderedJson& variables) {
  const auto set = [&](const char* name, const OrderedJson& value) {
    if (!jinja.reads(name)) {
      return false;
    }
    if (const Field own = kwargs.member(name); own.given() && own.value() != value) {
      effort.fail(fmt::format("{} contradicts {} {}", effort.string(), own.name(),
                              json::excerpt(own.value())));
    }
    variables[name] = value;
    return true;
  };
  // Templates that have a switch may refuse "none" as an effort.
  return (effort.string() == "none" &&
          std::ranges::any_of(kThinkingSwitches, [&](auto name) { return set(name, false); })) ||
         set("reasoning_effort", effort.value());
}

// Some templates reason only if asked to. False if no switch was left to set.
bool turn_thinking_on(const Template& jinja, OrderedJson& variables) {
  bool has_switch = false;
  for (const char* name : kThinkingSwitches) {
    if (jinja.reads(name)) {
      has_switch = variables.emplace(name, true).second || has_switch;
    }
  }
  return has_switch;
}

}  // namespace

void read_reasoning(const Field& request, const Template& jinja, bool has_markers,
                    OrderedJson& variables, ReplyPolicy& policy, IgnoredFields& ignored) {
  const Field budget = request.member("reasoning_budget");
  const Field effort = request.member("reasoning_effort");
  if (budget.given() && budget.value() != -1) {
    if (!budget.value().is_number_integer() || budget.value() < 0) {
      budget.refuse("a whole number of tokens, or -1 for no limit");
    }
    policy.reasoning_budget = budget.value().get<std::size_t>();
    if (!has_markers) {
      ignored.add(budget, "the model has no known markers for reasoning");
    }
  }
  if (!effort.given()) {
    return;
  }
  if (std::ranges::count(kEfforts, effort.string()) == 0) {
    effort.refuse(fmt::format("one of {}", fmt::join(kEfforts, ", ")));
  }
  const bool is_read = effort.string() != "auto" &&
                       set_effort(effort, request.member("chat_template_kwargs"), jinja, variables);
  if (effort.string() == "none") {
    if (std::exchange(policy.reasoning_budget, 0).value_or(0) != 0) {
      ignored.add(budget, "reasoning_effort is none");
    }
    return;
  }
  if (is_read) {
    return;
  }
  const bool is_turned_on = turn_thinking_on(jinja, variables);
  if (effort.string() != "auto") {
    const Field level(effort.value(), "reasoning_effort turns thinking on, but its level");
    ignored.add(is_turned_on ? level : effort, "the chat template has no levels of effort");
  } else if (!is_turned_on && !has_markers) {
    ignored.add(effort, "the model has no known markers for reasoning");
  }
}

bool contradicts_reasoning(const Field& request, std::string_view key,
                           const OrderedJson& fallback) {
  if (key == "reasoning_budget") {
    return request.member("reasoning_effort").value() == "none";
  }
  if (key != "reasoning_effort") {
    return false;
  }
  const auto differs = [](const Field& own, const OrderedJson& value) {
    return own.given() && own.value() != value;
  };
  const Field kwargs = request.member("chat_template_kwargs");
  const auto turns_on = [&](const char* name) { return differs(kwargs.member(name), false); };
  return differs(kwargs.member(key), fallback) ||
         (fallback == "none" && (std::ranges::any_of(kThinkingSwitches, turns_on) ||
                                 differs(request.member("reasoning_budget"), 0)));
}

OrderedJson merged_kwargs(OrderedJson kwargs, const Field& request) {
  if (const Field effort = request.member("reasoning_effort"); effort.given()) {
    kwargs.erase("reasoning_effort");
    if (effort.value() == "none" || effort.value() == "auto") {
      std::ranges::for_each(kThinkingSwitches, [&](const char* name) { kwargs.erase(name); });
    }
  }
  if (const Field own = request.member("chat_template_kwargs"); own.given()) {
    kwargs.update(own.object().value());
  }
  return kwargs;
}

}  // namespace nextok::chat
