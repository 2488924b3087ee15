#include "chat/formats/writer.h"

#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "chat/formats/atoms.h"
#include "nextok/json/text.h"

namespace nextok::chat {
namespace {

class Writer {
 public:
  explicit Writer(const CallFormat& format) : format_(&format), arguments_(&format.arguments) {}

  std::vector<Span> write(const OrderedJson& calls) {
    own(format_->open);
    for (std::size_t index = 0; index < calls.size(); ++index) {
      own(index == 0 ? "" : format_->separator.value_or(format_->close + "\n" + format_->open));
      fill(format_->heads.front(), calls[index], index);
      write_arguments(calls[index]["function"]["arguments"]);
      fill(format_->tail, calls[index], index);
    }
    own(format_->close);
    return std::move(spans_);
  }

  std::string write_json(const OrderedJson& value) {
    write_value(value);
    return std::move(spans_.front().text);
  }

 private:
  void own(std::string_view text) { add_span(spans_, text, false); }
  void data(std::string_view text) { add_span(spans_, text, true); }

  void fill(std::string_view text, const OrderedJson& call, std::size_t index) {
    for (const std::string_view atom : Atoms().split(text)) {
      if (atom == kNamePlace) {
        data(call["function"]["name"].get_ref<const std::string&>());
      } else if (atom == kIdPlace || atom == kIndexPlace) {
        data(atom == kIdPlace ? call.value("id", std::to_string(index)) : std::to_string(index));
      } else {
        own(atom);
      }
    }
  }

  void write_arguments(const OrderedJson& object) {
    if (arguments_->syntax == Syntax::tagged) {
      for (const auto& entry : object.items()) {
        write_tagged(entry.key(), entry.value());
      }
    } else if (arguments_->syntax == Syntax::python) {
      write_members(object, "()", [this](const std::string& key) { data(key + "="); });
    } else {
      write_value(object);
    }
  }

  void write_tagged(const std::string& key, const OrderedJson& value) {
    own(arguments_->key_open);
    data(key);
    const bool is_typed = value.is_string() && !arguments_->string_key_close.empty();
    own(is_typed ? arguments_->string_key_close : arguments_->key_close.front());
    if (value.is_string() && !arguments_->json_strings) {
      data(value.get_ref<const std::string&>());
    } else {
      write_value(value);
    }
    own(arguments_->value_close);
  }

  template <class WriteKey>
  void write_members(const OrderedJson& container, std::string_view brackets,
                     const WriteKey& write_key) {
    data(brackets.substr(0, 1));
    for (auto member = container.begin(); member != container.end(); ++member) {
      if (member != container.begin()) {
        data(arguments_->syntax == Syntax::bare_keys ? "," : ", ");
      }
      if (container.is_object()) {
        write_key(member.key());
      }
      write_value(*member);
    }
    data(brackets.substr(1));
  }

  void write_value(const OrderedJson& value) {
    const Syntax syntax = arguments_->syntax;
    if (value.is_structured()) {
      write_members(value, value.is_object() ? "{}" : "[]", [&](const std::string& key) {
        data(syntax == Syntax::bare_keys ? key + ":" : json::dump(key) + ": ");
      });
    } else if (value.is_string() && syntax == Syntax::bare_keys) {
      own(arguments_->quote_open);
      data(value.get_ref<const std::string&>());
      own(arguments_->quote_close);
    } else if (value.is_null() && syntax == Syntax::python) {
      data("None");
    } else if (value.is_boolean() && syntax == Syntax::python) {
      data(value == true ? "True" : "False");
    } else {
      data(json::dump(value));
    }
  }

  const CallFormat* format_;
  const ArgumentFormat* arguments_;
  std::vector<Span> spans_;
};

}  // namespace

std::vector<Span> write_calls(const CallFormat& format, const OrderedJson& calls) {
  return Writer(format).write(calls);
}

std::string json_text(const OrderedJson& value) {
  const CallFormat format;
  return Writer(format).write_json(value);
}

void add_span(std::vector<Span>& spans, std::string_view text, bool is_data) {
  if (text.empty()) {
    return;
  }
  if (spans.empty() || spans.back().is_data != is_data) {
    spans.push_back({"", is_data});
  }
  spans.back().text += text;
}

}  // namespace nextok::chat
