// The input is a byte that picks the call format and whether reasoning is open, and then a model's
// reply.

#include <nlohmann/json.hpp>

#include "chat/replies.h"
#include "fuzz/fuzz.h"
#include "support/random.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  const auto pick = [](const chat::CallFormat* format, bool in_reasoning = false) {
    const auto index = format - chat::call_formats().data();
    return std::string(1, static_cast<char>(2 * index + (in_reasoning ? 1 : 0)));
  };
  return {pick(test::kHermesFormat) + R"(<think>Hm é</think> Hi <tool_call>
{"name": "weather", "arguments": {"city": "\u00e9\"", "at": [1.5e3, {"a": null}]}}
</tool_call>)",
          pick(test::kXmlFormat) +
              "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n"
              "<parameter=days>\n3\n</parameter>\n<parameter=at>\n[true]\n</parameter>\n"
              "<parameter=zip>\nnull\n</parameter>\n</function>\n</tool_call>",
          pick(test::kLlamaFormat) +
              R"(<|python_tag|>{"type": "function", "name": "now", "parameters": {}})",
          pick(test::kLlamaFormat, true) +
              R"(Hm</think>{"name": "weather", "parameters": {"hourly": false}})"};
}

void run(std::string_view input) {
  if (input.empty()) {
    return;
  }
  const auto choice = static_cast<unsigned char>(input[0]);
  const auto formats = chat::call_formats();
  chat::ReplyFormat format = test::format_with(&formats[choice / 2 % formats.size()]);
  format.starts_in_reasoning = choice % 2 == 1;
  const std::string_view reply = input.substr(1);

  test::Random random(reply.size());
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < reply.size(); at += parts.back().size()) {
    parts.emplace_back(reply.substr(at, 1 + random.below(8)));
  }
  const test::Parsed whole = test::parse_parts(format, {std::string(reply)});
  const test::Parsed split = test::parse_parts(format, parts);
  require(!testing::Test::HasFailure(), "the deltas are whole UTF-8, and add up to the message");
  require(split.message == whole.message && split.warnings == whole.warnings,
          "a reply parses the same however it is split");
  for (const ToolCall& call : whole.message.tool_calls) {
    require(!whole.called_tools || nlohmann::json::accept(call.arguments),
            "the arguments of a whole call are JSON");
  }
}

}  // namespace nextok::fuzz
