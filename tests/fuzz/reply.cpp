// The input is a byte that picks the format, whether its markers have tokens and whether reasoning
// is open, and then a model's reply.

#include <nlohmann/json.hpp>

#include "chat/toy_templates.h"
#include "fuzz/fuzz.h"

namespace nextok::fuzz {
namespace {

const std::vector<test::ChatModel::Turn>& turns() {
  static const auto all = [] {
    std::vector<test::ChatModel::Turn> made;
    for (const std::string& source :
         {test::kJsonTemplate, test::kTaggedTemplate, test::kBareTemplate, test::kPythonTemplate,
          test::kBareKeysTemplate, test::kChannelTemplate}) {
      for (const bool has_tokens : {false, true}) {
        const test::ChatModel& model = test::toy_model(source, has_tokens);
        made.push_back(model.turn(test::weather_request()));
        made.push_back(model.turn(test::weather_request(test::kThinks)));
      }
    }
    return made;
  }();
  return all;
}

}  // namespace

std::vector<std::string> seeds() {
  const auto pick = [](int format, int variant = 0) {
    return std::string(1, static_cast<char>(4 * format + variant));
  };
  return {pick(0) + R"(<think>Hm é</think> Hi <tool_call>
{"name": "weather", "arguments": {"city": "\u00e9\"", "at": [1.5e3, {"a": null}]}}
</tool_call>)",
          pick(1, 2) +
              "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n"
              "<parameter=days>\n3\n</parameter>\n<parameter=any>\n[true]\n</parameter>\n"
              "<parameter=zip>\nnull\n</parameter>\n</function>\n</tool_call>",
          pick(2, 1) + R"(Hm</think>{"name": "weather", "parameters": {"hourly": false}})",
          pick(3) + R"(<tool_call>[weather(city='\'', at=[None]), now()]</tool_call>)",
          pick(4, 2) + "<tool_call>call:weather{city:<q>a<q>,at:[{b:1}]}</tool_call>",
          pick(5, 2) + "<ch>think<m>Hm<e><s>assistant<ch>final<m>So<e><s>assistant<ch>to now<m>{}"};
}

void run(std::string_view input) {
  if (input.empty()) {
    return;
  }
  const test::ChatModel::Turn& turn =
      turns()[static_cast<unsigned char>(input[0]) % turns().size()];
  const test::ChatModel::Tokens tokens = turn.model->encode(input.substr(1, 2000));
  test::ChatModel::Tokens bytes;
  for (const Token token : tokens) {
    const std::string_view text = turn.model->vocabulary.text(token);
    const bool is_marker = turn.model->vocabulary.is_marker(token);
    std::ranges::copy(is_marker ? std::vector{token} : turn.model->spell(text, 1),
                      std::back_inserter(bytes));
  }
  const test::Parsed whole = turn.read(tokens);
  const test::Parsed split = turn.read(bytes);
  require(!testing::Test::HasFailure(), "the deltas are whole UTF-8, and add up to the message");
  require(split.message == whole.message && split.warnings == whole.warnings,
          "a reply parses the same however it is split");
  for (const ToolCall& call : whole.message.tool_calls) {
    require(!whole.called_tools || nlohmann::json::accept(call.arguments),
            "the arguments of a whole call are JSON");
  }
  const bool is_broken = !whole.message.tool_calls.empty() && !whole.called_tools;
  require(!is_broken || !turn.refused(bytes).empty(), "a call that decoding allows is read whole");
}

}  // namespace nextok::fuzz
