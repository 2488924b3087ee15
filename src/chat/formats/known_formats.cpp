// Every known way to write reasoning and tool calls. A new one is a row here. If it writes
// arguments in a new way, it also needs a file that defines an ArgumentSyntax, like json_call.cpp.

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "chat/formats/call_format.h"
#include "chat/formats/markers.h"

namespace nextok::chat {
namespace {

struct ReasoningFormat {
  std::string_view opener;
  std::string_view closer;
};

// In both tables, the first row that matches a model wins.
constexpr auto kReasoningFormats = std::to_array<ReasoningFormat>({
    {"<think>", "</think>"},
    {"[THINK]", "[/THINK]"},
    {"<seed:think>", "</seed:think>"},
    {"<|START_THINKING|>", "<|END_THINKING|>"},
});

constexpr auto kCallFormats = std::to_array<CallFormat>({
    {.name = "Hermes JSON",
     .opener = "<tool_call>",
     .before_name = "\n{\"name\": \"",
     .after_name = R"(", "arguments": {)",
     .arguments = &kJsonArguments,
     .after_arguments = "}\n",
     .closer = "</tool_call>",
     // The second is for templates that only describe the format to the model.
     .signatures =
         {R"(<tool_call>{"name":"probe_f","arguments":{"k":"PROBE_MARK"}}</tool_call>)",
          R"(<tool_call>{"name":<function-name>,"arguments":<args-json-object>}</tool_call>)"}},
    {.name = "Qwen XML",
     .opener = "<tool_call>",
     .before_name = "\n<function=",
     .after_name = ">",
     .arguments = &kXmlArguments,
     .closer = "</tool_call>",
     .signatures = {"<tool_call><function=probe_f><parameter=k>PROBE_MARK</parameter></function>"
                    "</tool_call>"}},
    {.name = "Phi", .opener = "<|tool_call|>", .closer = "<|/tool_call|>"},
    {.name = "DeepSeek", .opener = "<｜tool▁calls▁begin｜>", .closer = "<｜tool▁calls▁end｜>"},
    {.name = "Command R", .opener = "<|START_ACTION|>", .closer = "<|END_ACTION|>"},
    {.name = "Llama 3",
     .opener = "<|python_tag|>",
     .before_name = R"({"name": ")",
     .after_name = R"(", "parameters": {)",
     .arguments = &kJsonArguments,
     .after_arguments = "}",
     .may_be_bare = true,
     .other_before_name = R"({"type": "function", "name": ")",
     .signatures = {R"(<|end_header_id|>{"name":"probe_f","parameters":{"k":"PROBE_MARK"}})",
                    R"(<|python_tag|>{"name":"probe_f","parameters":{"k":"PROBE_MARK"}})"}},
    {.name = "Mistral", .opener = "[TOOL_CALLS]"},
});

// These stand inside a call or around an answer, or separate a model's channels.
constexpr auto kInnerMarkers = std::to_array<std::string_view>(
    {"<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>", "[ARGS]", "[CALL_ID]",
     "<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|start|>", "<|channel|>", "<|constrain|>",
     "<|message|>", "<|end|>"});

// The template is asked first, since a fine-tuned model may keep tokens that it no longer uses.
template <class Formats>
std::pair<std::string, std::string> opener_and_closer(const Formats& formats,
                                                      const std::set<std::string_view>& added,
                                                      std::string_view chat_template) {
  const auto is_used = [&](std::string_view marker) {
    return !marker.empty() && chat_template.find(marker) != std::string_view::npos;
  };
  const auto* found = std::ranges::find_if(
      formats, [&](const auto& each) { return is_used(each.opener) || is_used(each.closer); });
  if (found == formats.end()) {
    found = std::ranges::find_if(formats,
                                 [&](const auto& each) { return added.contains(each.opener); });
  }
  if (found == formats.end()) {
    return {};
  }
  return {std::string(found->opener), std::string(found->closer)};
}

}  // namespace

std::span<const CallFormat> call_formats() { return kCallFormats; }

std::span<const std::string_view> inner_markers() { return kInnerMarkers; }

RegionMarkers find_markers(const std::set<std::string_view>& added_tokens,
                           std::string_view chat_template) {
  const auto reasoning = opener_and_closer(kReasoningFormats, added_tokens, chat_template);
  const auto call = opener_and_closer(kCallFormats, added_tokens, chat_template);
  return {.reasoning_open = reasoning.first,
          .reasoning_close = reasoning.second,
          .tool_call_open = call.first,
          .tool_call_close = call.second};
}

bool ReplyFormat::calls_need_line_breaks() const {
  return may_call() && call_format->before_name.find('\n') != std::string_view::npos;
}

}  // namespace nextok::chat
