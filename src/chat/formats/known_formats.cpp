// The formats that cannot be derived from a template. Most new models need no row here.

#include "chat/formats/known_formats.h"

#include <vector>

namespace nextok::chat {
namespace {

// Its template has one header for a call, and the model prefers others.
ReplyFormat harmony() {
  CallFormat calls;
  for (const char* type : {" <|constrain|>json", "<|constrain|>json", " json", ""}) {
    const std::string end = std::string(type) + "<|message|>";
    calls.heads.push_back("<|channel|>commentary to=functions.{name}" + end);
    calls.heads.push_back("<|channel|>analysis to=functions.{name}" + end);
    calls.heads.push_back(" to=functions.{name}<|channel|>commentary" + end);
  }
  return {.reasoning_open = "<|channel|>analysis<|message|>",
          .reasoning_close = "<|end|>",
          .answer_open = {"<|channel|>final<|message|>", "<|channel|>commentary<|message|>",
                          "<|channel|>final <|constrain|>json<|message|>"},
          .markup = {"<|end|>", "<|start|>assistant"},
          .calls = calls};
}

ReplyFormat llama_3() {
  CallFormat calls;
  for (const std::string start : {"{", "<|python_tag|>{"}) {
    calls.heads.push_back(start + R"("name": "{name}", "parameters": )");
    calls.heads.push_back(start + R"("name": "{name}", "arguments": )");
    calls.heads.push_back(start + R"("type": "function", "name": "{name}", "parameters": )");
  }
  calls.tail = "}";
  return {.calls = calls};
}

// Every marker is made of the same three tokens, so comparing texts does not tell where one ends.
ReplyFormat kimi_k3() {
  ArgumentFormat arguments = {.syntax = Syntax::tagged,
                              .key_open = R"(<|open|>argument key=")",
                              .string_key_close = R"(" type="string"<|sep|>)",
                              .value_close = "<|close|>argument<|sep|>"};
  for (const std::string type : {"number", "boolean", "null", "array", "object"}) {
    arguments.key_close.push_back(R"(" type=")" + type + R"("<|sep|>)");
  }
  const CallFormat calls = {.open = "<|open|>tools<|sep|>",
                            .heads = {R"(<|open|>call tool="{name}" index="{index}"<|sep|>)"},
                            .arguments = arguments,
                            .tail = "<|close|>call<|sep|>",
                            .separator = "",
                            .close = "<|close|>tools<|sep|>"};
  return {.reasoning_open = "<|open|>think<|sep|>",
          .reasoning_close = "<|close|>think<|sep|>",
          .answer_open = {"<|open|>response<|sep|>"},
          .markup = {"<|close|>response<|sep|>", "<|close|>message<|sep|>"},
          .calls = calls};
}

ReplyFormat json_list(const std::string& opener, const std::string& closer) {
  const CallFormat calls = {.open = opener + "[",
                            .heads = {R"({"name": "{name}", "arguments": )"},
                            .tail = "}",
                            .separator = ", ",
                            .close = "]" + closer};
  return {.calls = calls};
}

ReplyFormat lfm_2() {
  const CallFormat calls = {.open = "<|tool_call_start|>[",
                            .heads = {"{name}"},
                            .arguments = {.syntax = Syntax::python},
                            .separator = ", ",
                            .close = "]<|tool_call_end|>"};
  return {.calls = calls};
}

}  // namespace

std::span<const KnownFormat> formats_beyond_templates() {
  static const std::vector<KnownFormat> formats = {
      {"Harmony", harmony()}, {"Llama 3", llama_3()}, {"Kimi K3", kimi_k3()}};
  return formats;
}

std::span<const KnownFormat> formats_by_tags() {
  static const std::vector<KnownFormat> formats = {
      {"Hermes", {.calls = built_in_calls()}},
      {"LFM2", lfm_2()},
      {"Phi-4", json_list("<|tool_call|>", "<|/tool_call|>")},
      {"Granite 3", json_list("<|tool_call|>", "")},
      {"Mistral", json_list("[TOOL_CALLS]", "")},
      {"Llama 3", llama_3()}};
  return formats;
}

std::span<const KnownFormat> reasoning_formats() {
  static const std::vector<KnownFormat> formats = {
      {"think", {"<think>", "</think>"}},
      {"Mistral", {"[THINK]", "[/THINK]"}},
      {"Gemma 4", {"<|channel>thought", "<channel|>"}},
      {"Seed", {"<seed:think>", "</seed:think>"}},
      {"Command", {"<|START_THINKING|>", "<|END_THINKING|>"}}};
  return formats;
}

const CallFormat& built_in_calls() {
  static const CallFormat calls = {.heads = {"<tool_call>\n{\"name\": \"{name}\", \"arguments\": "},
                                   .tail = "}\n</tool_call>",
                                   .separator = "\n"};
  return calls;
}

}  // namespace nextok::chat
