#include <memory>
#include <string>
#include <vector>

#include "chat/formats/derive.h"
#include "chat/formats/writer.h"
#include "chat/prompt/probes.h"
#include "chat/reply/parser.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

// Typed as the values are, since a tagged value says nothing of its own type.
Tools tools_for(const OrderedJson& calls) {
  Tools tools;
  for (const OrderedJson& call : calls) {
    Tool& tool = tools[call["function"]["name"].get<std::string>()];
    for (const auto& entry : call["function"]["arguments"].items()) {
      tool.parameters[entry.key()] = grammar::types_named(entry.value().type_name());
    }
  }
  return tools;
}

// The start of a reply that decoding allows, up to where it may end after so many calls.
std::optional<std::string_view> allowed_part(const ReplyAutomaton& automaton,
                                             std::string_view reply, std::size_t calls) {
  ReplyAutomaton::State state = automaton.start(false);
  for (std::size_t size = 1; size <= reply.size(); ++size) {
    ReplyAutomaton::Effect effect;
    if (!automaton.step(state, reply[size - 1], effect)) {
      break;
    }
    calls -= effect.ends_call ? 1 : 0;
    if (calls == 0 && automaton.may_end(state)) {
      return reply.substr(0, size);
    }
  }
  return std::nullopt;
}

bool reads_back(const ReplyFormat& format, const std::string& reply, const OrderedJson& calls) try {
  const auto automaton = std::make_shared<const ReplyAutomaton>(
      std::make_shared<const MarkedFormat>(format, std::vector<std::string>()),
      ReplyPolicy{.tools = tools_for(calls), .requires_call = true});
  const std::optional<std::string_view> text =
      allowed_part(*automaton, after_framing(reply, format), calls.size());
  ReplyParser parser(automaton, 0);
  parser.push({.text = text.value_or("")});
  parser.finish(true);
  return parser.called_tools() && parser.message().content.empty() &&
         std::ranges::equal(parser.message().tool_calls, calls,
                            [](const ToolCall& read, const OrderedJson& call) {
                              return call["function"]["name"] == read.name &&
                                     nlohmann::json(call["function"]["arguments"]) ==
                                         nlohmann::json::parse(read.arguments);
                            });
} catch (const InputError&) {
  return false;  // Any call would be taken for a marker.
}

OrderedJson hard_calls(bool is_parallel) {
  const OrderedJson every_type = {{"a", "PROBE \"é\" <x>\n{y}"},
                                  {"b", -1.5},
                                  {"c", true},
                                  {"d", OrderedJson::array({1, "two"})},
                                  {"e", {{"key", false}}}};
  return is_parallel ? probe::calls({every_type, OrderedJson::object()})
                     : probe::calls({every_type});
}

}  // namespace

bool reads_back(const Samples& samples, const ReplyFormat& format) {
  const OrderedJson message = hard_calls(samples.chat_template().can().shows_parallel_calls);
  return !fault_of(format) && reads_back(format, samples.reply(message), message["tool_calls"]);
}

bool reads_own_calls(const ReplyFormat& format) {
  const OrderedJson calls = hard_calls(format.calls.value().separator.has_value())["tool_calls"];
  return reads_back(format, text_of(write_calls(*format.calls, calls)), calls);
}

}  // namespace nextok::chat
