// Calls in Qwen XML: <function=NAME>, then <parameter=KEY>VALUE</parameter> for each argument, then
// </function>. xml_schema.cpp writes the grammar for them.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "chat/formats/call_format.h"
#include "chat/formats/xml_schema.h"
#include "decode/text/matcher.h"
#include "nextok/error.h"
#include "nextok/json/text.h"

namespace nextok::chat {
namespace {

// The text as it stands between the quotes of a JSON string.
std::string escaped(std::string_view text) {
  const std::string quoted = json::dump(text);
  return quoted.substr(1, quoted.size() - 2);
}

// The JSON for a value's text. A text that is of none of the allowed types becomes a string. In a
// constrained call, a container that cannot be parsed is too deep. As a string
// it would break the schema, so there is no result.
std::optional<std::string> typed(const std::string& text, grammar::JsonTypes types,
                                 bool is_constrained) {
  const auto allows = [&](grammar::JsonTypes any_of) { return (types & any_of) != 0; };
  const std::size_t first = std::min(text.size(), text.find_first_not_of(xml::kSpaces));
  std::string word = text.substr(first, text.find_last_not_of(xml::kSpaces) + 1 - first);
  for (const xml::Keyword& keyword : xml::kKeywords) {
    if (types != 0 && word == keyword.python) {
      word = keyword.json;
    }
  }
  try {
    const json::Json value = json::parse(word);
    const bool fits = !value.is_string() &&
                      (types == 0 || (value.is_number() && allows(grammar::kNumber)) ||
                       (value.is_boolean() && allows(grammar::kBoolean)) ||
                       (value.is_structured() && allows(grammar::kContainer)) ||
                       (value.is_null() && (allows(grammar::kNull) || !allows(grammar::kString))));
    // json::parse() skips a byte order mark, which would not be valid inside the arguments.
    return fits && !word.starts_with("\xEF\xBB\xBF") ? word : json::dump(text);
  } catch (const InputError&) {
    const bool is_broken = is_constrained && allows(grammar::kContainer) &&
                           (word.starts_with('[') || word.starts_with('{'));
    return is_broken ? std::nullopt : std::optional(json::dump(text));
  }
}

const decoding::Matcher& value_close() {
  static const decoding::Matcher matcher{std::string(xml::kParameterClose)};
  return matcher;
}

// Reads a call, and turns its arguments into JSON. One line break on each side of a value is not
// part of it. A value that can only be a string is streamed.
class XmlCall final : public CallParser {
 public:
  explicit XmlCall(const ReplyFormat& format)
      : tools_(&format.tools), closer_(format.call_format->closer) {}

  CallStatus push(char byte, PartialCall& call) override {
    if (part_ == Part::value) {
      return take_value(byte, call);
    }
    if (text_.empty() && is_space(byte)) {
      return CallStatus::open;
    }
    if (byte == '\n' || (text_.empty() && byte != '<')) {
      return CallStatus::malformed;
    }
    text_ += byte;
    return byte == '>' ? take_tag(std::exchange(text_, ""), call) : CallStatus::open;
  }

 private:
  enum class Part : std::uint8_t { function, between, value, closer };

  CallStatus take_tag(const std::string& tag, PartialCall& call) {
    const std::size_t equals = tag.find('=');
    const std::string name = tag.substr(equals + 1, tag.size() - equals - 2);
    if (part_ == Part::function && tag.starts_with("<function=") && tools_->contains(name)) {
      call = {.name = name, .arguments = "{"};
      part_ = Part::between;
    } else if (part_ == Part::between && tag.starts_with("<parameter=") &&
               keys_.insert(name).second) {
      start_value(name, call);
    } else if (part_ == Part::between && tag == "</function>") {
      part_ = Part::closer;
    } else if (part_ == Part::closer && tag == closer_) {
      call.arguments += '}';
      return CallStatus::complete;
    } else {
      return CallStatus::malformed;
    }
    return CallStatus::open;
  }

  void start_value(const std::string& key, PartialCall& call) {
    const Tool& tool = tools_->at(call.name);
    const auto found = tool.parameters.find(key);
    types_ = found == tool.parameters.end() ? tool.others : found->second;
    call.arguments += (keys_.size() == 1 ? "" : ", ") + json::dump(key) + ": ";
    call.arguments += streams() ? "\"" : "";
    part_ = Part::value;
    at_start_ = true;
    matched_ = 0;
  }

  [[nodiscard]] bool streams() const { return types_ == grammar::kString; }

  CallStatus take_value(char byte, PartialCall& call) {
    if (std::exchange(at_start_, false) && byte == '\n') {
      return CallStatus::open;
    }
    text_ += byte;
    matched_ = value_close().next(matched_, byte);
    std::string_view settled = std::string_view(text_).substr(0, text_.size() - matched_);
    settled.remove_suffix(settled.ends_with('\n') ? 1 : 0);
    if (value_close().found(matched_)) {
      const std::optional<std::string> rest =
          streams() ? escaped(settled) + '"'
                    : typed(std::string(settled), types_, tools_->at(call.name).is_constrained);
      if (!rest) {
        return CallStatus::malformed;
      }
      call.arguments += *rest;
      text_.clear();
      part_ = Part::between;
    } else if (streams() && base::unfinished_bytes(settled) == 0) {
      call.arguments += escaped(settled);
      text_.erase(0, settled.size());
    }
    return CallStatus::open;
  }

  const Tools* tools_;
  std::string_view closer_;
  Part part_ = Part::function;
  std::string text_;  // The tag so far, or the part of a value that is not yet streamed.
  std::set<std::string> keys_;
  grammar::JsonTypes types_ = 0;
  bool at_start_ = false;
  std::uint32_t matched_ = 0;  // Bytes of </parameter>.
};

CallStatus step_xml(ArgumentState& state, char byte) {
  if (state.in_unquoted_value) {
    state.tag.matched = value_close().next(state.tag.matched, byte);
    if (value_close().found(state.tag.matched)) {
      state = {};
    }
    return CallStatus::open;
  }
  static constexpr std::array kTags = {xml::kParameterOpen, xml::kFunctionClose};
  if (!state.tag.take(kTags, byte)) {
    return CallStatus::malformed;
  }
  if (state.tag.is_complete(kTags)) {
    if (kTags.at(state.tag.index) == xml::kFunctionClose) {
      return CallStatus::complete;
    }
    state = {.in_unquoted_value = true};  // The key is free text too.
  }
  return CallStatus::open;
}

std::unique_ptr<CallParser> make_xml_parser(const ReplyFormat& format, bool /*is_bare*/) {
  return std::make_unique<XmlCall>(format);
}

}  // namespace

const ArgumentSyntax kXmlArguments = {.step = step_xml,
                                      .write_grammar = xml::write_arguments,
                                      .make_parser = make_xml_parser,
                                      .edge_bytes = ">",
                                      .delimiter = xml::kParameterClose};

}  // namespace nextok::chat
