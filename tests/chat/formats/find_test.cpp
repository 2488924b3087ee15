#include <gtest/gtest.h>

#include <array>
#include <string>

#include "chat/formats/known_formats.h"
#include "chat/formats/writer.h"
#include "chat/toy_templates.h"
#include "support/expect_error.h"

namespace nextok::test::finding {
namespace {

chat::FoundFormat found_in(const std::string& source, const chat::Atoms::Tokens& tokens = {},
                           std::string_view stated = "") {
  chat::RendererOptions options = {.source = source, .special_tokens = {tokens}};
  if (!stated.empty()) {
    options.stated_format = chat::read_format(stated);
  }
  return chat::PromptRenderer(options).found();
}

TEST(FindFormat, DerivesShapesWithMarkersThatNoModelHas) {
  const std::string pairs = "{% for k, v in c.arguments.items() %}";
  const std::string raw = "{{ v if v is string else v | tojson }}";
  const std::vector<std::pair<std::string, std::string>> shapes = {
      {template_with_calls("<do:{{ c.name }}>{{ c.arguments | tojson }}</do:{{ c.name }}>"),
       R"(<do:f>{"k": "v"}</do:f>)"},
      {template_with_calls("<x run {{ c.name }}>\n" + pairs + "<x arg {{ k }}>" + raw +
                           "</x arg>{{ '\n' if not loop.last }}{% endfor %}{{ '\n' }}</x run>"),
       R"(<x run f>\n<x arg k>v</x arg>\n</x run>)"},
      {template_with_calls("⟦do⟧{{ c.name }}⟦with⟧{{ c.arguments | tojson }}⟦done⟧"),
       R"(⟦do⟧f⟦with⟧{"k": "v"}⟦done⟧)"},
      {template_with_calls("{{ t | tojson }}{{ ';' if not loop.last }}", "@@", "@@"),
       R"(@@{"id": "0", "type": "function", "function": {"name": "f", "arguments": {"k": "v"}}}@@)"},
      {template_with_calls("<use {{ c.name }} #{{ loop.index }}>" + pairs + " <in {{ k }}>" + raw +
                           "</in>{% endfor %}\n</use>"),
       R"(<use f #0> <in k>v</in></use>)"},
      {template_with_calls("<x>{{ c.name }}" + pairs +
                           "<k>{{ k }}<v>{{ v | tojson }}</v>{% endfor %}</x>"),
       R"(<x>f<k>k<v>"v"</v></x>)"},
      {template_with_calls("⟦call⟧{{ c.name }}" + pairs + "⟦key⟧{{ k }}⟦is⟧" + raw +
                           "⟦/key⟧{% endfor %}⟦/call⟧"),
       "⟦call⟧f⟦key⟧k⟦is⟧v⟦/key⟧⟦/call⟧"}};
  for (const auto& [source, call] : shapes) {
    EXPECT_EQ(found_in(source).summary, "derived from the chat template. A call: " + call +
                                            ". Reasoning: <think>...</think>");
  }
}

TEST(FindFormat, DerivesReasoningFromAPastTurnOrFromItsSwitch) {
  const std::string turns = "{% for m in messages %}[{{ m.role }}]";
  const std::string end = "{{ m.content }}{% endfor %}{% if add_generation_prompt %}[assistant]";
  const std::array sources = {
      turns + "{{ '<muse>' + m.thinking + '</muse>' if m.thinking }}" + end + "{% endif %}",
      turns + end + "{{ '<muse></muse>' if not enable_thinking }}{% endif %}"};
  for (const std::string& source : sources) {
    const chat::ReplyFormat format = found_in(source).format;
    EXPECT_EQ(format.reasoning_open + format.reasoning_close, "<muse></muse>") << source;
  }
}

TEST(FindFormat, AsksTheTemplateBeforeTheTokensAboutKnownReasoning) {
  EXPECT_EQ(found_in("", {"<think>"}).markers.reasoning_close, "</think>");
  EXPECT_EQ(found_in("{# [/THINK] #}", {"<think>"}).markers.reasoning_open, "[THINK]");
  EXPECT_EQ(found_in("{{ messages }}", {"<|im_end|>"}).markers.reasoning_open, "");
}

TEST(FindFormat, ATemplateThatOnlyOffersToolsHasTheFormatOfItsTags) {
  const std::string offer = "{{ tools | tojson }}{{ messages[0].content }}";
  const chat::Atoms::Tokens tokens = {"<|tool_call_start|>", "<|tool_call_end|>"};
  EXPECT_TRUE(found_in(offer, tokens).summary.starts_with("LFM2."));
  EXPECT_EQ(found_in(offer, tokens).markers.tokens.size(), 2U);
  EXPECT_TRUE(found_in("<tool_call></tool_call>" + offer, tokens).summary.starts_with("Hermes."));
  EXPECT_TRUE(found_in(offer).is_built_in);
  EXPECT_TRUE(found_in("{{ messages[0].content }}", tokens).markers.tokens.empty());
}

TEST(FindFormat, AFormatThatDoesNotReadBackIsNotTrusted) {
  const std::string start = "<call>{{ c.name }}{% for k, v in c.arguments.items() %}<k>{{ k }}<v>";
  for (const char* value : {"{{ v | string | replace('\\n', ' ') }}", "{{ v | e }}"}) {
    const chat::FoundFormat found =
        found_in(template_with_calls(start + value + "</v>{% endfor %}</call>"));
    EXPECT_TRUE(found.is_built_in);
    EXPECT_NE(found.summary.find("could not be read back"), std::string::npos);
  }
}

TEST(FindFormat, AStatedFormatReplacesOnlyWhatItStates) {
  const chat::FoundFormat found =
      found_in(kJsonTemplate, {},
               R"({"calls": {"head": "run {name}", "arguments": "python", "tail": ";"}})");
  EXPECT_EQ(found.summary, R"(stated. A call: run f(k="v");. Reasoning: <think>...</think>)");
  EXPECT_TRUE(found_in(kJsonTemplate, {}, R"({"reasoning_open": "<a>", "reasoning_close": "<b>"})")
                  .summary.ends_with("</tool_call>. Reasoning: <a>...<b>"));
}

TEST(FindFormat, AStatedFormatMustBeAbleToReadItsOwnCalls) {
  const std::string tagged = R"({"calls": {"head": "<c {name}>", "tail": "</c>", "arguments":
      {"syntax": "tagged", "key_close": ">", "value_close": "</>", "key_open": ")";
  EXPECT_TRUE(found_in(kJsonTemplate, {}, tagged + R"(<"}}})").summary.starts_with("stated"));
  for (const std::string& stated :
       {tagged + R"(</c>"}}})",
        std::string(R"({"markup": "<c>", "calls": {"head": "<c>{name}"}})")}) {
    EXPECT_TRUE(throws<InputError>([&] { return found_in(kJsonTemplate, {}, stated); },
                                   {"reply_format", "ambiguous"}));
  }
}

TEST(ReadFormat, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{", "not JSON"},
           {"{}", "states nothing"},
           {R"({"call": {}})", "unknown key \"call\""},
           {R"({"reasoning_open": "<a>"})", "reasoning_close"},
           {R"({"markup": [1]})", "markup[0] must be a string"},
           {R"({"calls": {"head": "x"}})", "{name}"},
           {R"({"calls": {"head": "{name}", "arguments": "yaml"}})", "calls.arguments must be"},
           {R"({"calls": {"head": "{name}", "arguments": "tagged"}})", "key_open"},
           {R"({"calls": {"head": "{name}", "arguments": {"syntax": "json", "key_open": "<"}}})",
            "unknown key \"key_open\""},
           {R"({"markup": ")" + std::string(300, 'x') + "\"}", "256 bytes"}}) {
    EXPECT_TRUE(throws<InputError>([&given = text] { return chat::read_format(given); },
                                   {"reply_format", cause}));
  }
}

// It covers a new row of the tables with no edit here.
TEST(KnownFormats, EachReadsWhatItWrites) {
  const auto calls = json::parse_ordered(R"([{"id": "a", "function": {"name": "weather",
      "arguments": {"city": "\"é\"\n", "at": [true, null, {"a": 1.5}]}}}])");
  for (const auto& table : {chat::formats_beyond_templates(), chat::formats_by_tags()}) {
    for (const chat::KnownFormat& known : table) {
      const ChatModel model({.source = "{{ messages[0].content }}", .stated_format = known.format});
      const ChatModel::Turn turn = model.turn(weather_request());
      const auto reply = model.spell(chat::text_of(chat::write_calls(*known.format.calls, calls)));
      EXPECT_EQ(turn.refused(reply), "") << known.name;
      EXPECT_EQ(json::parse_ordered(turn.read(reply).message.tool_calls.at(0).arguments),
                calls[0]["function"]["arguments"]);
    }
  }
}

}  // namespace
}  // namespace nextok::test::finding
