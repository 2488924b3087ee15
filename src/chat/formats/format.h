#pragma once

// How a model writes reasoning, its answer and calls to tools. docs/reference/reply-formats.md
// describes each member, with examples.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::chat {

// Placeholders in the texts of a call.
inline constexpr std::string_view kNamePlace = "{name}";
inline constexpr std::string_view kIdPlace = "{id}";
inline constexpr std::string_view kIndexPlace = "{index}";

enum class Syntax : std::uint8_t {
  json,       // {"k": "v"}
  python,     // (k='v')
  bare_keys,  // {k:QUOTEvQUOTE}
  tagged,     // key_open k key_close v value_close
};

struct ArgumentFormat {
  Syntax syntax = Syntax::json;
  std::string key_open = {};
  std::vector<std::string> key_close = {};
  std::string string_key_close = {};  // If it is given, the other key closers are for other types.
  std::string value_close = {};
  // Around a string in which nothing is escaped. A tagged string may also go without them.
  std::string quote_open = {};
  std::string quote_close = {};
  bool json_strings = false;      // A tagged string is in JSON's quotes.
  bool unescaped_quotes = false;  // A Python string ends only at a quote before , or ).

  bool operator==(const ArgumentFormat&) const = default;
};

// Calls are: open, one or more of (a head, the arguments, tail) with separators between, and close.
struct CallFormat {
  std::string open = {};
  std::vector<std::string> heads = {};  // Any may be written. Each has the tool's name.
  ArgumentFormat arguments = {};
  std::string tail = {};
  std::optional<std::string> separator = {};  // Without one, a reply has one call at most.
  std::string close = {};

  bool operator==(const CallFormat&) const = default;
};

struct ReplyFormat {
  std::string reasoning_open = {};
  std::string reasoning_close = {};
  // Headers of the answer. Where there are some, a reply is a series of channels.
  std::vector<std::string> answer_open = {};
  std::vector<std::string> markup = {};  // It may stand between the parts of a reply.
  std::optional<CallFormat> calls = {};

  bool operator==(const ReplyFormat&) const = default;
};

// Every fixed text of a format.
std::vector<std::string> texts_of(const ReplyFormat& format);

// The byte that arguments start with, or nothing if they are tagged.
std::string_view first_byte(Syntax syntax);

// Reads the text of a --reply-format file. Throws InputError, for the field reply_format.
ReplyFormat read_format(std::string_view json);

// Why a format cannot be followed, or nothing.
std::optional<std::string> fault_of(const ReplyFormat& format);

}  // namespace nextok::chat
