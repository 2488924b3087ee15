#include "chat/formats/format.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/fields.h"
#include "chat/formats/atoms.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMaxTextBytes = 256;
constexpr std::size_t kMaxTexts = 48;

constexpr auto kSyntaxes =
    std::to_array<std::pair<std::string_view, Syntax>>({{"json", Syntax::json},
                                                        {"python", Syntax::python},
                                                        {"bare_keys", Syntax::bare_keys},
                                                        {"tagged", Syntax::tagged}});

void check_keys(const Field& object, std::initializer_list<std::string_view> known) {
  for (const auto& entry : object.object().value().items()) {
    if (std::ranges::count(known, entry.key()) == 0) {
      object.fail(fmt::format("has the unknown key {}", json::excerpt(entry.key())));
    }
  }
}

std::string read_text(const Field& field) { return field.given() ? field.string() : ""; }

// One text may stand for a list of one.
std::vector<std::string> read_texts(const Field& field) {
  if (field.value().is_string()) {
    return {field.string()};
  }
  std::vector<std::string> texts;
  texts.reserve(field.list_size());
  for (std::size_t index = 0; index < field.list_size(); ++index) {
    texts.push_back(field.element(index).string());
  }
  return texts;
}

Syntax read_syntax(const Field& field) {
  for (const auto& [name, syntax] : kSyntaxes) {
    if (field.value() == name) {
      return syntax;
    }
  }
  field.refuse("json, python, bare_keys or tagged");
}

ArgumentFormat read_argument_format(const Field& field) {
  if (!field.value().is_object()) {
    return {.syntax = field.given() ? read_syntax(field) : Syntax::json};
  }
  const Syntax syntax = read_syntax(field.member("syntax"));
  if (syntax == Syntax::tagged) {
    check_keys(field, {"syntax", "key_open", "key_close", "string_key_close", "value_close",
                       "quote_open", "quote_close", "json_strings"});
  } else if (syntax == Syntax::bare_keys) {
    check_keys(field, {"syntax", "quote_open", "quote_close"});
  } else if (syntax == Syntax::python) {
    check_keys(field, {"syntax", "unescaped_quotes"});
  } else {
    check_keys(field, {"syntax"});
  }
  return {.syntax = syntax,
          .key_open = read_text(field.member("key_open")),
          .key_close = read_texts(field.member("key_close")),
          .string_key_close = read_text(field.member("string_key_close")),
          .value_close = read_text(field.member("value_close")),
          .quote_open = read_text(field.member("quote_open")),
          .quote_close = read_text(field.member("quote_close")),
          .json_strings = field.member("json_strings").boolean(false),
          .unescaped_quotes = field.member("unescaped_quotes").boolean(false)};
}

CallFormat read_calls(const Field& field) {
  check_keys(field, {"open", "head", "arguments", "tail", "separator", "close"});
  CallFormat calls;
  calls.open = read_text(field.member("open"));
  calls.heads = read_texts(field.member("head"));
  calls.arguments = read_argument_format(field.member("arguments"));
  calls.tail = read_text(field.member("tail"));
  if (const Field separator = field.member("separator"); separator.given()) {
    calls.separator = separator.string();
  }
  calls.close = read_text(field.member("close"));
  return calls;
}

bool is_blank(const std::string& text) { return trimmed(text).empty(); }

std::optional<std::string> fault_of(const CallFormat& calls) {
  const ArgumentFormat& arguments = calls.arguments;
  const auto lacks_name = [](const std::string& head) {
    return head.find(kNamePlace) == std::string::npos;
  };
  if (calls.heads.empty() || std::ranges::any_of(calls.heads, lacks_name)) {
    return "calls.head must hold {name}";
  }
  if (arguments.quote_open.empty() != arguments.quote_close.empty() ||
      (arguments.syntax == Syntax::bare_keys && arguments.quote_open.empty())) {
    return "calls.arguments needs both quote_open and quote_close";
  }
  if (arguments.syntax == Syntax::tagged &&
      (is_blank(arguments.key_open) || is_blank(arguments.value_close) || is_blank(calls.tail) ||
       arguments.key_close.empty() || std::ranges::any_of(arguments.key_close, is_blank))) {
    return "tagged arguments need key_open, key_close, value_close and calls.tail, each with more "
           "than white space";
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> texts_of(const ReplyFormat& format) {
  std::vector<std::string> texts = {format.reasoning_open, format.reasoning_close};
  const auto add = [&](const std::vector<std::string>& more) {
    texts.insert(texts.end(), more.begin(), more.end());
  };
  add(format.answer_open);
  add(format.markup);
  if (const std::optional<CallFormat>& calls = format.calls) {
    const ArgumentFormat& arguments = calls->arguments;
    add(calls->heads);
    add(arguments.key_close);
    add({calls->open, calls->tail, calls->separator.value_or(""), calls->close, arguments.key_open,
         arguments.string_key_close, arguments.value_close, arguments.quote_open,
         arguments.quote_close});
  }
  std::erase(texts, "");
  return texts;
}

std::string_view first_byte(Syntax syntax) {
  if (syntax == Syntax::tagged) {
    return "";
  }
  return syntax == Syntax::python ? "(" : "{";
}

ReplyFormat read_format(std::string_view json) try {
  const OrderedJson tree = json::parse_ordered(json);
  const Field file(tree, "");
  check_keys({tree, "it"}, {"reasoning_open", "reasoning_close", "answer_open", "markup", "calls"});
  ReplyFormat format;
  format.reasoning_open = read_text(file.member("reasoning_open"));
  format.reasoning_close = read_text(file.member("reasoning_close"));
  format.answer_open = read_texts(file.member("answer_open"));
  format.markup = read_texts(file.member("markup"));
  if (file.member("calls").given()) {
    format.calls = read_calls(file.member("calls"));
  }
  if (const std::optional<std::string> fault = fault_of(format)) {
    throw InputError(*fault);
  }
  if (format == ReplyFormat()) {
    throw InputError("it states nothing");
  }
  return format;
} catch (const InputError& error) {
  throw InputError("reply_format", fmt::format("reply_format: {}", error.what()));
}

std::optional<std::string> fault_of(const ReplyFormat& format) {
  const std::vector<std::string> texts = texts_of(format);
  if (texts.size() > kMaxTexts || std::ranges::any_of(texts, [](const std::string& text) {
        return text.size() > kMaxTextBytes;
      })) {
    return fmt::format("it may have {} texts of {} bytes at most", kMaxTexts, kMaxTextBytes);
  }
  if (is_blank(format.reasoning_open) != is_blank(format.reasoning_close)) {
    return "reasoning_open and reasoning_close need each other";
  }
  if (std::ranges::any_of(format.answer_open, is_blank) ||
      std::ranges::any_of(format.markup, is_blank)) {
    return "answer_open and markup must have more than white space";
  }
  return format.calls ? fault_of(*format.calls) : std::nullopt;
}

}  // namespace nextok::chat
