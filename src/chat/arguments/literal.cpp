#include "chat/arguments/literal.h"

#include <array>
#include <utility>

#include "chat/formats/atoms.h"

namespace nextok::chat {
namespace {

constexpr std::uint8_t kMaxDepth = 64;

constexpr bool is_control(char byte) { return static_cast<unsigned char>(byte) < 0x20; }

constexpr Status open_if(bool is_allowed) { return is_allowed ? Status::open : Status::rejected; }

// True, False and None have as many letters as true, false and null.
char json_letter(LiteralState& state, char byte) {
  constexpr std::string_view kNone = "None";
  const std::uint8_t done = std::exchange(state.none_bytes, 0);
  if (byte == kNone[done]) {
    state.none_bytes = static_cast<std::uint8_t>((done + 1U) % kNone.size());
    return std::string_view("null")[done];
  }
  if (byte == 'T' || byte == 'F') {
    return byte == 'T' ? 't' : 'f';
  }
  return byte;
}

}  // namespace

LiteralTranslator::LiteralTranslator(const ArgumentFormat& format)
    : syntax_(format.syntax),
      unescaped_quotes_(format.unescaped_quotes),
      raw_opener_(std::array{syntax_ == Syntax::bare_keys ? format.quote_open : std::string()}),
      raw_string_({format.quote_close}) {}

Status LiteralTranslator::step(LiteralState& state, char byte, Translation& out) const {
  switch (state.part) {
    case LiteralState::Part::syntax:
      return step_syntax(state, byte, out);
    case LiteralState::Part::bare_key:
      return step_key(state, byte, out);
    case LiteralState::Part::string:
      return step_string(state, byte, out);
    case LiteralState::Part::escape:
      return step_escape(state, byte, out);
    case LiteralState::Part::after_quote:
      return step_after_quote(state, byte, out);
    case LiteralState::Part::raw_opener:
      return step_raw_opener(state, byte, out);
    case LiteralState::Part::raw_string:
      break;
  }
  const Status status = raw_string_.step(state.match, byte, state.is_lenient, out);
  state.part =
      status == Status::complete ? LiteralState::Part::syntax : LiteralState::Part::raw_string;
  return open_if(status != Status::rejected);
}

Outcomes LiteralTranslator::outcomes(const LiteralState& state) const {
  switch (state.part) {
    case LiteralState::Part::escape:
      return syntax_ == Syntax::json ? Outcomes() : Outcomes{"\\", "'", "/"};
    case LiteralState::Part::after_quote:
      // As text, it must be able to go on with something that does not end the string.
      return {"\"", escaped({&state.quote, 1}) + "~"};
    case LiteralState::Part::raw_opener:
      return {"\""};
    case LiteralState::Part::raw_string:
      return raw_string_.outcomes(state.match);
    default:
      return {};
  }
}

bool LiteralTranslator::is_in_python_call(const LiteralState& state) const {
  return syntax_ == Syntax::python && state.depth == 1;
}

bool LiteralTranslator::has_bare_keys(const LiteralState& state) const {
  return is_in_python_call(state) || (syntax_ == Syntax::bare_keys && (state.objects & 1U) != 0);
}

Status LiteralTranslator::step_syntax(LiteralState& state, char byte, Translation& out) const {
  if (is_space(byte)) {
    out.json += byte;
    return Status::open;
  }
  const bool expects_key = std::exchange(state.expects_bare_key, false);
  if (decoding::MarkerSet::Match match; raw_opener_.extend(match, byte)) {
    state.part = LiteralState::Part::raw_opener;
    return step_raw_opener(state, byte, out);
  }
  const bool is_quote = byte == '"' || (byte == '\'' && syntax_ != Syntax::json);
  if (is_quote && !(expects_key && is_in_python_call(state))) {
    state.part = LiteralState::Part::string;
    state.quote = byte;
    out.json += '"';
    return Status::open;
  }
  if (expects_key && byte != (is_in_python_call(state) ? ')' : '}')) {
    state.part = LiteralState::Part::bare_key;
    out.json += '"';
    return step_key(state, byte, out);
  }
  if (std::string_view("{}[](),").find(byte) != std::string_view::npos) {
    return step_bracket(state, byte, out);
  }
  out.json += syntax_ == Syntax::json ? byte : json_letter(state, byte);
  return open_if(byte != decoding::kMark);
}

Status LiteralTranslator::step_bracket(LiteralState& state, char byte, Translation& out) const {
  if (byte == '(' && syntax_ == Syntax::python && state.depth == 0) {
    byte = '{';
  } else if (is_in_python_call(state) && (byte == ')' || byte == '}')) {
    byte = byte == ')' ? '}' : ')';
  }
  out.json += byte;
  if (byte == '{' || byte == '[') {
    state.objects = state.objects << 1U | (byte == '{' ? 1U : 0U);
    ++state.depth;
    state.expects_bare_key = has_bare_keys(state);
    return open_if(state.depth <= kMaxDepth);
  }
  if (state.depth == 0 || byte == '(' || byte == ')') {
    return Status::rejected;
  }
  if (byte == ',') {
    state.expects_bare_key = has_bare_keys(state);
    return Status::open;
  }
  state.objects >>= 1U;
  return --state.depth == 0 ? Status::complete : Status::open;
}

Status LiteralTranslator::step_key(LiteralState& state, char byte, Translation& out) const {
  if (byte == (syntax_ == Syntax::python ? '=' : ':')) {
    state.part = LiteralState::Part::syntax;
    out.json += "\":";
    return Status::open;
  }
  out.json += escaped({&byte, 1});
  return open_if(!is_control(byte) && byte != decoding::kMark);
}

Status LiteralTranslator::step_string(LiteralState& state, char byte, Translation& out) const {
  if (byte == state.quote && unescaped_quotes_ && is_in_python_call(state)) {
    state.part = LiteralState::Part::after_quote;
  } else if (byte == state.quote) {
    state.part = LiteralState::Part::syntax;
    state.quote = 0;
    out.json += '"';
  } else if (byte == '\\') {
    state.part = LiteralState::Part::escape;
    out.json += syntax_ == Syntax::json ? "\\" : "";
  } else {
    return open_if((state.keeps_line_breaks || !is_control(byte)) &&
                   add_string_text({&byte, 1}, state.is_lenient, out));
  }
  return Status::open;
}

Status LiteralTranslator::step_escape(LiteralState& state, char byte, Translation& out) const {
  state.part = LiteralState::Part::string;
  if (syntax_ == Syntax::json || byte == '\'' || byte == '/') {
    out.json += byte;
  } else if (byte == 'x') {
    out.json += "\\u00";
  } else if (std::string_view("\"\\bfnrtu").find(byte) != std::string_view::npos) {
    out.json += {'\\', byte};
  } else {
    out.json += escaped(std::string{'\\', byte});  // Python keeps a backslash that escapes nothing.
  }
  return open_if(byte != decoding::kMark);
}

Status LiteralTranslator::step_after_quote(LiteralState& state, char byte, Translation& out) const {
  if (byte == ',' || byte == ')') {
    state.part = LiteralState::Part::syntax;
    state.quote = 0;
    out.json += '"';
  } else {
    state.part = LiteralState::Part::string;
    out.json += escaped({&state.quote, 1});
  }
  return step(state, byte, out);
}

Status LiteralTranslator::step_raw_opener(LiteralState& state, char byte, Translation& out) const {
  if (!raw_opener_.extend(state.match, byte)) {
    return Status::rejected;
  }
  if (raw_opener_.found(state.match)) {
    state.part = LiteralState::Part::raw_string;
    state.match = {};
    out.json += '"';
  }
  return Status::open;
}

}  // namespace nextok::chat
