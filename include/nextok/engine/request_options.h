#pragma once

// What a request can set by name. docs/reference/options.md describes each option.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <variant>

#include "nextok/decode/option_set.h"
#include "nextok/json/value.h"

namespace nextok {

// For any kind of prompt. request_options() says what each means.
struct RequestOptions {
  bool keep_end = false;
  std::size_t keep_start = 0;
  bool parse_special = true;
  std::string cache_scope = {};
  bool cache_prompt = true;
  JsonValue response_format = {};
  JsonValue json_schema = {};
  std::string grammar = {};
  bool allow_unenforced = false;
  bool open_objects = false;
  std::string regex = {};
  JsonValue choices = {};
  JsonValue structured_outputs = {};
};

// For a prompt of messages. chat_options() says what each means.
struct ChatOptions {
  std::string system = {};
  JsonValue tools = {};
  JsonValue tool_choice = {};
  bool parallel_tool_calls = true;
  std::int64_t reasoning_budget = -1;
  std::string reasoning_effort = {};
  JsonValue chat_template_kwargs = {};
  bool add_generation_prompt = true;
  bool continue_final_message = false;
  bool show_schema = true;
};

template <class Part>
using OptionField = std::variant<bool Part::*, double Part::*, std::int64_t Part::*,
                                 std::size_t Part::*, std::string Part::*, JsonValue Part::*>;

std::span<const Setting<OptionField<RequestOptions>>> request_options();
std::span<const Setting<OptionField<ChatOptions>>> chat_options();
inline auto table_of(std::type_identity<RequestOptions> /*part*/) { return request_options(); }
inline auto table_of(std::type_identity<ChatOptions> /*part*/) { return chat_options(); }

// Both throw SettingError. What needs the model to be judged is left to prepare().
void validate(const RequestOptions& options);
void validate(const ChatOptions& options);

// Every option of a request.
using Options = OptionSet<SamplingSettings, DecodeSettings, RequestOptions, ChatOptions>;

}  // namespace nextok
