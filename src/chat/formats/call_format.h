#pragma once

// How a model writes a call to a tool. The known formats are rows in known_formats.cpp.

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "chat/formats/scanners.h"
#include "chat/reply_format.h"
#include "nextok/json/text.h"

namespace nextok::grammar {
class Builder;
}  // namespace nextok::grammar

namespace nextok::chat {

enum class CallStatus : std::uint8_t {
  open,
  complete,
  malformed,
  unconstrained,  // Decoding did not recognise it as a call, and so did not enforce its schema.
};

// A call as far as it has been read. Both strings only grow. The arguments lack their last brace
// until the call is complete, so that no client can take a broken call for a complete one.
struct PartialCall {
  std::string name;       // Empty until it is known to be a tool's.
  std::string arguments;  // As JSON, whatever the format.
};

// Reads the text of one call after its opener, up to the end of its closer.
class CallParser {
 public:
  CallParser() = default;
  CallParser(const CallParser&) = delete;
  CallParser& operator=(const CallParser&) = delete;
  virtual ~CallParser() = default;

  virtual CallStatus push(char byte, PartialCall& call) = 0;
};

// Where a constraint stands inside a call's arguments. Each syntax uses the members that it needs.
struct ArgumentState {
  JsonNesting nesting = {};
  LiteralMatch tag = {};
  bool in_unquoted_value = false;  // The value runs up to a delimiter.

  // Whether any text may come next.
  [[nodiscard]] bool is_free() const { return nesting.depth != 0 || in_unquoted_value; }

  auto operator<=>(const ArgumentState&) const = default;
};

// How a call's arguments are written: all the code that a format needs. Formats may share one.
struct ArgumentSyntax {
  // Takes the next byte, only to find where the arguments end.
  CallStatus (*step)(ArgumentState& state, char byte);
  // Adds the node for arguments in a schema's set of values. It may update the types in `tool`.
  std::uint32_t (*write_grammar)(grammar::Builder& builder, std::uint32_t schema, Tool& tool);
  // The format must outlive the parser. `is_bare` is for a call that has no opener.
  std::unique_ptr<CallParser> (*make_parser)(const ReplyFormat& format, bool is_bare);
  // The bytes at which free text can start or end. Only tokens that hold one need testing there.
  std::string_view edge_bytes;
  std::string_view delimiter = {};  // It ends a value, even from inside a JSON string.
  bool starts_in_head = false;      // The last byte of `after_name` is the first of the arguments.
};

extern const ArgumentSyntax kJsonArguments;  // json_call.cpp
extern const ArgumentSyntax kXmlArguments;   // xml_call.cpp

// A call is: opener, before_name, the tool's name, after_name, the arguments, after_arguments and
// closer. The three from before_name to after_name are its head.
struct CallFormat {
  std::string_view name;
  std::string_view opener;
  std::string_view before_name = {};
  std::string_view after_name = {};
  const ArgumentSyntax* arguments = nullptr;  // Null if only the opener and the closer are known.
  std::string_view after_arguments = {};
  std::string_view closer = {};
  bool may_be_bare = false;  // The opener may be left out, and a reply has one call at most.
  // A variant that models also write. It is allowed unless a call is required.
  std::string_view other_before_name = {};
  // A template has this format if it writes one of these, apart from white space, when it is given
  // a call to probe_f with the arguments {"k": "PROBE_MARK"}.
  std::array<std::string_view, 2> signatures = {};

  [[nodiscard]] std::string head(std::string_view before, std::string_view tool) const {
    return std::string(before).append(tool).append(after_name);
  }
};

std::span<const CallFormat> call_formats();

}  // namespace nextok::chat
