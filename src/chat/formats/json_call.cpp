// Calls whose arguments are a JSON object, as in the Hermes and Llama 3 formats.

#include <nlohmann/json.hpp>
#include <utility>

#include "chat/formats/call_format.h"
#include "chat/formats/scanners.h"
#include "grammar/compiler.h"
#include "nextok/error.h"
#include "nextok/json/text.h"

namespace nextok::chat {
namespace {

// Reads {"name": ..., "arguments": {...}}, with its keys in any order. The arguments keep the
// model's own spacing, and are streamed if the name came first.
class JsonCall final : public CallParser {
 public:
  JsonCall(const ReplyFormat& format, bool is_bare)
      : tools_(&format.tools),
        format_(format.call_format),
        closer_(format_->closer),
        is_bare_(is_bare) {}

  CallStatus push(char byte, PartialCall& call) override {
    if (!has_head_) {
      head_ += byte;
      has_head_ = part_ == Part::value && is_arguments() && !is_space(byte);
    }
    try {
      if (!take(byte, call)) {
        return CallStatus::malformed;
      }
    } catch (const InputError&) {
      return CallStatus::malformed;
    }
    if (has_head_ && !name_.empty() && !std::exchange(is_checked_, true) &&
        missed_its_constraint()) {
      return CallStatus::unconstrained;
    }
    if (part_ != Part::after || !closer_.empty()) {
      return CallStatus::open;
    }
    call = {.name = name_, .arguments = arguments_.empty() ? "{}" : arguments_};
    return CallStatus::complete;
  }

 private:
  enum class Part : std::uint8_t { before, key, value, after };

  // False, or InputError, for a byte that makes the call malformed.
  bool take(char byte, PartialCall& call) {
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
      if (nesting_.depth > 1 && call.arguments.size() + 1 == text_.size()) {
        call.name = name_;
        call.arguments += byte;
      }
    }
    return part_ == Part::value || text_.front() == '"';
  }

  [[nodiscard]] bool is_arguments() const { return key_ == "arguments" || key_ == "parameters"; }

  // With no opener, a constraint knows a call only by the exact text of its head.
  [[nodiscard]] bool missed_its_constraint() const {
    return is_bare_ && tools_->at(name_).is_constrained &&
           head_ != format_->head(format_->before_name, name_) &&
           head_ != format_->head(format_->other_before_name, name_);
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
    // A call with no opener must have arguments, to be told from other JSON.
    return !is_last || (!name_.empty() && (!is_bare_ || !arguments_.empty()));
  }

  const Tools* tools_;
  const CallFormat* format_;
  std::string_view closer_;  // The bytes of it that are still to come.
  bool is_bare_;
  Part part_ = Part::before;
  JsonNesting nesting_;
  std::string text_;  // The current key or value so far.
  std::string head_;  // The call up to the first byte of its arguments.
  bool has_head_ = false;
  bool is_checked_ = false;
  std::string key_;
  std::string name_;
  std::string arguments_;
};

CallStatus step_json(ArgumentState& state, char byte) {
  state.nesting.take(byte);
  if (state.nesting.depth != 0) {
    return CallStatus::open;
  }
  return byte == '}' ? CallStatus::complete : CallStatus::malformed;
}

grammar::NodeId write_json_grammar(grammar::Builder& builder, grammar::SetId schema,
                                   Tool& /*tool*/) {
  return grammar::write_json_object(builder, schema);
}

std::unique_ptr<CallParser> make_json_parser(const ReplyFormat& format, bool is_bare) {
  return std::make_unique<JsonCall>(format, is_bare);
}

}  // namespace

const ArgumentSyntax kJsonArguments = {.step = step_json,
                                       .write_grammar = write_json_grammar,
                                       .make_parser = make_json_parser,
                                       .edge_bytes = "{}]",
                                       .starts_in_head = true};

}  // namespace nextok::chat
