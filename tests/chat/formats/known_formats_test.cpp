#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "chat/formats/markers.h"
#include "chat/prompt/chat_template.h"
#include "chat/replies.h"

namespace nextok::test {
namespace {

TEST(FindMarkers, AsksTheTemplateBeforeTheTokens) {
  const std::set<std::string_view> added = {"<think>", "[TOOL_CALLS]", "<|python_tag|>"};
  const RegionMarkers of_tokens = chat::find_markers(added, "");
  EXPECT_EQ(of_tokens.reasoning_close, "</think>");
  EXPECT_EQ(of_tokens.tool_call_open, "<|python_tag|>");
  EXPECT_EQ(of_tokens.tool_call_close, "");

  const RegionMarkers of_template = chat::find_markers(added, "a[/THINK]b<tool_call>");
  EXPECT_EQ(of_template.reasoning_open, "[THINK]");
  EXPECT_EQ(of_template.tool_call_close, "</tool_call>");

  EXPECT_EQ(chat::find_markers({"<|im_end|>"}, "{{ messages }}").reasoning_open, "");
}

// These two cover a new row of the table with no edit here.
TEST(CallFormats, EachIsFoundByItsOwnSignatures) {
  for (const chat::CallFormat& format : chat::call_formats()) {
    EXPECT_EQ(format.signatures[0].empty(), format.arguments == nullptr) << format.name;
    for (const std::string_view signature : format.signatures) {
      const chat::ChatTemplate probed("{{ tools | tojson }}" + std::string(signature), {});
      EXPECT_EQ(probed.call_format, signature.empty() ? nullptr : &format) << format.name;
    }
  }
}

TEST(CallFormats, EachParserReadsTheCallInItsSignature) {
  for (const chat::CallFormat& format : chat::call_formats()) {
    if (format.arguments != nullptr) {
      chat::ReplyFormat reply = format_with(&format);
      reply.tools = {{"probe_f", {}}};
      const Parsed parsed = parse_parts(
          reply, {std::string(format.signatures[0]), std::string(format.signatures[1])});
      ASSERT_FALSE(parsed.message.tool_calls.empty()) << format.name;
      EXPECT_EQ(json::parse(parsed.message.tool_calls[0].arguments),
                json::parse(R"({"k": "PROBE_MARK"})"));
    }
  }
}

}  // namespace
}  // namespace nextok::test
