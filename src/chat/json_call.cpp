#include <nlohmann/json.hpp>
#include <utility>

#include "chat/call_parser.h"
#include "chat/json_nesting.h"
#include "json/text.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

// {"name": ..., "arguments": {...}}, with its keys in any order. The arguments are passed on as the
// model wrote them, and as they come if the name came first.
class JsonCall final : public CallParser {
 public:
  JsonCall(const ReplyFormat& format, bool bare)
      : tools_(&format.tools),
        frame_(frame_of(format.tool_format)),
        closer_(frame_.closer),
        bare_(bare) {}

  CallStatus push(char byte, CallDraft& draft) override {
    if (!has_head_) {
      head_ += byte;
      has_head_ = part_ == Part::value && is_arguments() && !is_space(byte);
    }
    try {
      if (!take(byte, draft)) {
        return CallStatus::malformed;
      }
    } catch (const InputError&) {
      return CallStatus::malformed;
    }
    if (has_head_ && !name_.empty() && !std::exchange(is_checked_, true) && escapes_its_schema()) {
      return CallStatus::unheld;
    }
    if (part_ != Part::after || !closer_.empty()) {
      return CallStatus::open;
    }
    draft = {.name = name_, .arguments = arguments_.empty() ? "{}" : arguments_};
    return CallStatus::whole;
  }

 private:
  enum class Part : std::uint8_t { before, key, value, after };

  // False, or InputError, for a byte that makes the call malformed.
  bool take(char byte, CallDraft& draft) {
    if (text_.empty() && is_space(byte)) {
      return true;
    }
    if (part_ == Part::after) {
      text_ += byte;
      const bool agrees = closer_.starts_with(byte);
      closer_.remove_prefix(1);
      return agrees;
    }
    const bool at_top = nesting_.depth == 1 && !nesting_.in_string;
    nesting_.take(byte);
    if (part_ == Part::before) {
      part_ = Part::key;
      return byte == '{';
    }
    if (at_top && part_ == Part::key && byte == ':') {
      return end_key();
    }
    if (at_top && (byte == ',' || byte == '}' || byte == ']')) {
      return part_ == Part::value && byte != ']' && end_value(byte == '}');
    }
    text_ += byte;
    if (part_ == Part::value && is_arguments() && !name_.empty() && text_.front() == '{') {
      if (nesting_.depth > 1 && draft.arguments.size() + 1 == text_.size()) {
        draft.name = name_;
        draft.arguments += byte;
      }
    }
    return part_ == Part::value || text_.front() == '"';
  }

  [[nodiscard]] bool is_arguments() const { return key_ == "arguments" || key_ == "parameters"; }

  [[nodiscard]] bool escapes_its_schema() const {
    return bare_ && tools_->at(name_).is_held && head_ != frame_.head(frame_.before_name, name_) &&
           head_ != frame_.head(frame_.also_before_name, name_);
  }

  bool end_key() {
    const json::Json key = json::parse(std::exchange(text_, ""));
    key_ = key.is_string() ? key.get<std::string>() : "";
    part_ = Part::value;
    return (is_arguments() && arguments_.empty()) || (key_ == "name" && name_.empty()) ||
           key_ == "type";
  }

  bool end_value(bool is_last) {
    std::string text = std::exchange(text_, "");
    json::Json value = json::parse(text);
    part_ = is_last ? Part::after : Part::key;
    if (is_arguments()) {
      if (value.is_string()) {  // As OpenAI's API writes them.
        text = value.get<std::string>();
        value = json::parse(text);
      }
      if (!value.is_object()) {
        return false;
      }
      arguments_ = text.substr(0, text.rfind('}') + 1);
    } else if (key_ == "name" && value.is_string() && tools_->contains(value.get<std::string>())) {
      name_ = value.get<std::string>();
    } else if (key_ != "type" || value != "function") {
      return false;
    }
    return !is_last || (!name_.empty() && (!bare_ || !arguments_.empty()));
  }

  const Tools* tools_;
  CallFrame frame_;
  std::string_view closer_;  // What is still to come of it.
  bool bare_;
  Part part_ = Part::before;
  JsonNesting nesting_;
  std::string text_;  // Of this part so far.
  std::string head_;  // The call up to the first byte of its arguments.
  bool has_head_ = false;
  bool is_checked_ = false;
  std::string key_;
  std::string name_;
  std::string arguments_;
};

}  // namespace

std::unique_ptr<CallParser> json_call_parser(const ReplyFormat& format, bool bare) {
  return std::make_unique<JsonCall>(format, bare);
}

}  // namespace nextok::chat
