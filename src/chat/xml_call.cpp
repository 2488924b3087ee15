#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "chat/call_parser.h"
#include "decode/text/matcher.h"
#include "json/text.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

// As it stands between the quotes of a JSON string.
std::string escaped(std::string_view text) {
  const std::string quoted = json::dump(text);
  return quoted.substr(1, quoted.size() - 2);
}

// The JSON of a value. One that is of no type that its schema allows is kept as a string, unless
// it is held: then it is a container with a key twice, or too deep, and has none.
std::optional<std::string> typed(const std::string& text, const ValueTypes& types, bool is_held) {
  const std::size_t first = std::min(text.size(), text.find_first_not_of(" \t\r\n"));
  std::string word = text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
  const bool any = types == ValueTypes();
  // Some templates print values as Python does.
  for (const auto& [python, own] :
       {std::pair("True", "true"), std::pair("False", "false"), std::pair("None", "null")}) {
    word = !any && word == python ? own : word;
  }
  try {
    const json::Json value = json::parse(word);
    const bool fits = !value.is_string() && (any || (types.number && value.is_number()) ||
                                             (types.boolean && value.is_boolean()) ||
                                             (types.container && value.is_structured()) ||
                                             (value.is_null() && (types.null || !types.string)));
    // The parser skips a byte order mark, which could not stand inside the arguments.
    return fits && !word.starts_with("\xEF\xBB\xBF") ? word : json::dump(text);
  } catch (const InputError&) {
    const bool is_broken =
        is_held && types.container && (word.starts_with('[') || word.starts_with('{'));
    return is_broken ? std::nullopt : std::optional(json::dump(text));
  }
}

// <function=NAME>, then <parameter=KEY>VALUE</parameter> for each, then </function>. A line break
// on each side of a value is no part of it. Values that can only be strings are passed on as they
// come.
class XmlCall final : public CallParser {
 public:
  explicit XmlCall(const ReplyFormat& format)
      : tools_(&format.tools), closer_(frame_of(format.tool_format).closer) {}

  CallStatus push(char byte, CallDraft& draft) override {
    if (part_ == Part::value) {
      return take_value(byte, draft);
    }
    if (text_.empty() && is_space(byte)) {
      return CallStatus::open;
    }
    if (byte == '\n' || (text_.empty() && byte != '<')) {
      return CallStatus::malformed;
    }
    text_ += byte;
    return byte == '>' ? take_tag(std::exchange(text_, ""), draft) : CallStatus::open;
  }

 private:
  enum class Part : std::uint8_t { function, between, value, closer };

  CallStatus take_tag(const std::string& tag, CallDraft& draft) {
    const std::size_t equals = tag.find('=');
    const std::string name = tag.substr(equals + 1, tag.size() - equals - 2);
    if (part_ == Part::function && tag.starts_with("<function=") && tools_->contains(name)) {
      draft = {.name = name, .arguments = "{"};
      part_ = Part::between;
    } else if (part_ == Part::between && tag.starts_with("<parameter=") &&
               keys_.insert(name).second) {
      start_value(name, draft);
    } else if (part_ == Part::between && tag == "</function>") {
      part_ = Part::closer;
    } else if (part_ == Part::closer && tag == closer_) {
      draft.arguments += '}';
      return CallStatus::whole;
    } else {
      return CallStatus::malformed;
    }
    return CallStatus::open;
  }

  void start_value(const std::string& key, CallDraft& draft) {
    const Tool& tool = tools_->at(draft.name);
    const auto found = tool.parameters.find(key);
    types_ = found == tool.parameters.end() ? tool.others : found->second;
    draft.arguments += (keys_.size() == 1 ? "" : ", ") + json::dump(key) + ": ";
    draft.arguments += streams() ? "\"" : "";
    part_ = Part::value;
    at_start_ = true;
    matched_ = 0;
  }

  [[nodiscard]] bool streams() const { return types_ == ValueTypes{.string = true}; }

  CallStatus take_value(char byte, CallDraft& draft) {
    if (std::exchange(at_start_, false) && byte == '\n') {
      return CallStatus::open;
    }
    text_ += byte;
    matched_ = value_close_.next(matched_, byte);
    std::string_view sure = std::string_view(text_).substr(0, text_.size() - matched_);
    sure.remove_suffix(sure.ends_with('\n') ? 1 : 0);
    if (value_close_.found(matched_)) {
      const std::optional<std::string> rest =
          streams() ? escaped(sure) + '"'
                    : typed(std::string(sure), types_, tools_->at(draft.name).is_held);
      if (!rest) {
        return CallStatus::malformed;
      }
      draft.arguments += *rest;
      text_.clear();
      part_ = Part::between;
    } else if (streams() && base::unfinished_bytes(sure) == 0) {
      draft.arguments += escaped(sure);
      text_.erase(0, sure.size());
    }
    return CallStatus::open;
  }

  const Tools* tools_;
  std::string_view closer_;
  decoding::Matcher value_close_{"</parameter>"};
  Part part_ = Part::function;
  std::string text_;  // Of a tag, or what is not passed on yet of a value.
  std::set<std::string> keys_;
  ValueTypes types_;
  bool at_start_ = false;
  std::uint32_t matched_ = 0;
};

}  // namespace

std::unique_ptr<CallParser> xml_call_parser(const ReplyFormat& format) {
  return std::make_unique<XmlCall>(format);
}

}  // namespace nextok::chat
