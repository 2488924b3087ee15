#pragma once

// The parts of the small conversations with which a template is tried out.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "chat/jinja/template.h"

namespace nextok::chat::probe {

inline constexpr std::string_view kQuestion = "PROBE_QUESTION";
inline constexpr std::string_view kAnswer = "PROBE_ANSWER";
inline constexpr std::string_view kReasoning = "PROBE_REASONING";
inline constexpr std::string_view kTool = "probe_f";
inline constexpr std::string_view kOtherTool = "probe_g";
inline constexpr std::string_view kKey = "probe_a";
inline constexpr std::string_view kOtherKey = "probe_b";
inline constexpr std::string_view kValue = "PROBE_X";
inline constexpr std::string_view kOtherValue = "PROBE_Y";

inline OrderedJson message(std::string_view role, OrderedJson content) {
  return {{"role", role}, {"content", std::move(content)}};
}

inline OrderedJson with(OrderedJson message, std::string_view key, OrderedJson value) {
  message[key] = std::move(value);
  return message;
}

inline OrderedJson question() { return message("user", kQuestion); }
inline OrderedJson answer() { return message("assistant", kAnswer); }

inline OrderedJson arguments(OrderedJson first = kValue) {
  return {{kKey, std::move(first)}, {kOtherKey, kOtherValue}};
}

// It has nine characters, and holds no other probe's id.
inline std::string id(std::size_t index) { return "probeid0" + std::string(1, "abc"[index % 3]); }

// An assistant's message with a call for each of these arguments. The tools alternate.
inline OrderedJson calls(std::initializer_list<OrderedJson> all = {arguments()}) {
  OrderedJson made = message("assistant", "");
  for (const OrderedJson& each : all) {
    const std::size_t index = made["tool_calls"].size();
    made["tool_calls"].push_back(
        {{"id", id(index)},
         {"type", "function"},
         {"function", {{"name", index % 2 == 0 ? kTool : kOtherTool}, {"arguments", each}}}});
  }
  return made;
}

inline OrderedJson tools() {
  const OrderedJson property = {{"type", "string"}, {"description", "A key"}};
  const OrderedJson parameters = {{"type", "object"},
                                  {"properties", {{kKey, property}, {kOtherKey, property}}},
                                  {"required", OrderedJson::array({kKey})}};
  OrderedJson list = OrderedJson::array();
  for (const std::string_view name : {kTool, kOtherTool}) {
    list.push_back(
        {{"type", "function"},
         {"function", {{"name", name}, {"description", "A tool"}, {"parameters", parameters}}}});
  }
  return list;
}

}  // namespace nextok::chat::probe
