#include "chat/arguments/tagged.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/formats/atoms.h"
#include "grammar/automata/regex.h"

namespace nextok::chat {
namespace {

using grammar::JsonTypes;
using Part = ArgumentState::Part;

// The ids of phrases.
constexpr std::size_t kKeyOpener = 0;
constexpr std::size_t kTail = 1;
constexpr std::size_t kStringKeyCloser = 0;

// No grammar allows a longer number.
constexpr std::size_t kMaxScalarBytes = 48;
constexpr JsonTypes kScalars = grammar::kNull | grammar::kBoolean | grammar::kNumber;

const grammar::Dfa& scalars_of(JsonTypes types) {
  static const auto by_types = [] {
    std::array<grammar::DfaPtr, kScalars + 1> all;
    for (JsonTypes each = 0; each <= kScalars; ++each) {
      all.at(each) = grammar::dfa_of_regex(scalar_pattern(each));
    }
    return all;
  }();
  return *by_types.at(types & kScalars);
}

// The longest start of a text that may become a scalar.
struct Scalar {
  std::size_t size = 0;
  bool is_whole = false;
};

Scalar scalar_at(std::string_view text, JsonTypes types) {
  const grammar::Dfa& dfa = scalars_of(types);
  Scalar scalar;
  grammar::Dfa::State state = grammar::Dfa::kStart;
  for (const char byte : text.substr(0, kMaxScalarBytes)) {
    state = dfa.step(state, static_cast<unsigned char>(byte));
    if (state == grammar::Dfa::kDead) {
      break;
    }
    scalar = {scalar.size + 1, dfa.is_accepting(state)};
  }
  return scalar;
}

std::size_t leading_spaces(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_space) - text.begin());
}

std::string without_leading_spaces(const std::string& text) {
  return text.substr(leading_spaces(text));
}

// Keeps only what lasts from one part to the next.
void enter(ArgumentState& state, Part part) {
  const bool is_in_member = part != Part::between && part != Part::value_closer;
  state = {.literal = {.is_lenient = state.literal.is_lenient},
           .part = part,
           .has_member = state.has_member,
           .types = is_in_member ? state.types : 0};
}

}  // namespace

std::string scalar_pattern(JsonTypes types) {
  std::string pattern = R"([^\s\S])";
  pattern += (types & grammar::kNull) != 0 ? "|null|None" : "";
  pattern += (types & grammar::kBoolean) != 0 ? "|[tT]rue|[fF]alse" : "";
  pattern += (types & grammar::kNumber) != 0 ? R"(|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)" : "";
  return pattern;
}

TaggedTranslator::TaggedTranslator(const CallFormat& format, const Tools& tools)
    : format_(format.arguments),
      literals_(format_),
      between_({without_leading_spaces(format_.key_open), without_leading_spaces(format.tail)}),
      value_closer_({without_leading_spaces(format_.value_close)}),
      string_({format_.value_close, without_leading_spaces(format_.value_close)}),
      quoted_string_({format_.quote_close + format_.value_close}),
      pads_values_(format_.key_close.front().ends_with('\n')),
      max_spaces_(2 + std::max({leading_spaces(format_.key_open), leading_spaces(format.tail),
                                leading_spaces(format_.value_close)})) {
  std::vector<std::string> closers = {format_.string_key_close};
  closers.insert(closers.end(), format_.key_close.begin(), format_.key_close.end());
  for (std::string& closer : closers) {
    closer.resize(closer.size() - (pads_values_ && closer.ends_with('\n') ? 1 : 0));
  }
  key_closers_ = Phrases(std::move(closers));
  for (const auto& entry : tools) {
    Keys& keys = keys_.emplace_back(Keys{.names = {}, .types = {}, .others = entry.second.others});
    std::vector<std::string> names;
    for (const auto& [name, types] : entry.second.parameters) {
      names.push_back(name);
      keys.types.push_back(types);
    }
    keys.names = decoding::MarkerSet(names);
  }
}

Status TaggedTranslator::step(ArgumentState& state, std::size_t tool, char byte,
                              Translation& out) const {
  switch (state.part) {
    case Part::between:
      return step_between(state, keys_[tool], byte, out);
    case Part::key:
      return step_key(state, keys_[tool], byte, out);
    case Part::key_closer:
      return step_key_closer(state, byte, out);
    default:
      break;
  }
  if (std::exchange(state.is_at_start, false) && byte == '\n') {
    return Status::open;
  }
  return step_value(state, byte, out);
}

// Templates are not consistent about the white space between tags.
bool TaggedTranslator::skips_space(ArgumentState& state, char byte) const {
  if (!is_space(byte) || (state.spaces == max_spaces_ && !state.literal.is_lenient)) {
    return false;
  }
  if (!state.literal.is_lenient) {
    ++state.spaces;
  }
  return true;
}

Status TaggedTranslator::step_between(ArgumentState& state, const Keys& keys, char byte,
                                      Translation& out) const {
  if (state.match.empty() && skips_space(state, byte)) {
    return Status::open;
  }
  const auto may_be = [&](std::size_t wanted) {
    return between_.any_of(state.match, [wanted](std::size_t id) { return id == wanted; });
  };
  const bool was_undecided = may_be(kTail);
  const bool is_taken = between_.take(state.match, byte);
  if (!is_taken && between_.found(state.match) != kKeyOpener) {
    return Status::rejected;
  }
  state.spaces = 0;
  if (!may_be(kKeyOpener)) {
    out.json += '}';
    return Status::complete;
  }
  // The tail may start with all of a key's opener, as </call> does with <.
  if (is_taken && may_be(kTail)) {
    return Status::open;
  }
  if (was_undecided) {
    out.json += state.has_member ? ", \"" : "\"";
  }
  if (between_.found(state.match)) {
    state.has_member = true;
    enter(state, Part::key);
  }
  return is_taken ? Status::open : step_key(state, keys, byte, out);
}

Status TaggedTranslator::step_key(ArgumentState& state, const Keys& keys, char byte,
                                  Translation& out) const {
  if (Phrases::Match closer; key_closers_.take(closer, byte)) {
    const std::optional<std::size_t> id = keys.names.found(state.match.text);
    const JsonTypes types = id ? keys.types[*id] : keys.others;
    state.types = types == 0 ? grammar::kAnyType : types;
    enter(state, Part::key_closer);
    out.json += "\": ";
    return step_key_closer(state, byte, out);
  }
  if (!state.is_other_key && !keys.names.extend(state.match.text, byte)) {
    state.is_other_key = true;
    state.match = {};
  }
  out.json += escaped({&byte, 1});
  const bool is_text = static_cast<unsigned char>(byte) >= 0x20 && byte != decoding::kMark;
  return is_text ? Status::open : Status::rejected;
}

Status TaggedTranslator::step_key_closer(ArgumentState& state, char byte, Translation& out) const {
  if (!key_closers_.take(state.match, byte, state.literal.is_lenient)) {
    return Status::rejected;
  }
  const std::optional<std::size_t> id = key_closers_.found(state.match);
  if (!id) {
    return Status::open;
  }
  if (id == kStringKeyCloser) {
    state.types = grammar::kString;
  } else if (!format_.string_key_close.empty() || format_.json_strings) {
    state.types = grammar::kAnyType & ~grammar::kString;
  }
  if (state.types == grammar::kString && format_.quote_open.empty()) {
    out.json += '"';
    enter(state, Part::string);
  } else {
    enter(state, (state.types & grammar::kString) != 0 ? Part::undecided : Part::literal);
  }
  state.is_at_start = pads_values_;
  return Status::open;
}

Status TaggedTranslator::step_value(ArgumentState& state, char byte, Translation& out) const {
  if (state.part == Part::undecided) {
    return step_undecided(state, byte, out);
  }
  if (state.part == Part::literal) {
    return step_literal(state, byte, out);
  }
  if (state.part == Part::value_closer) {
    return step_value_closer(state, byte);
  }
  const RawString& string = state.part == Part::string ? string_ : quoted_string_;
  state.types = 0;
  const Status status = string.step(state.match.text, byte, state.literal.is_lenient, out);
  if (status == Status::complete) {
    enter(state, Part::between);
  }
  return status == Status::rejected ? status : Status::open;
}

bool TaggedTranslator::starts_closer(std::string_view text) const {
  decoding::MarkerSet::Match match;
  return std::ranges::all_of(text,
                             [&](char byte) { return string_.closers().extend(match, byte); });
}

Status TaggedTranslator::step_undecided(ArgumentState& state, char byte, Translation& out) const {
  const std::string& held = state.held += byte;
  if ((held == "[" && (state.types & grammar::kArray) != 0) ||
      (held == "{" && (state.types & grammar::kObject) != 0)) {
    return replay(state, Part::literal, out);
  }
  if (held == format_.quote_open) {
    out.json += '"';
    enter(state, Part::quoted_string);
    return Status::open;
  }
  const Scalar scalar = scalar_at(held, state.types);
  const std::string_view rest = std::string_view(held).substr(scalar.size);
  if (scalar.is_whole && (rest == format_.value_close || rest == trimmed(format_.value_close))) {
    return replay(state, Part::literal, out);
  }
  if (rest.empty() || (scalar.is_whole && starts_closer(rest)) ||
      format_.quote_open.starts_with(held)) {
    return Status::open;
  }
  out.json += '"';
  return replay(state, Part::string, out);
}

// Reads an undecided value again, now that its type is known.
Status TaggedTranslator::replay(ArgumentState& state, Part part, Translation& out) const {
  const std::string held = std::move(state.held);
  enter(state, part);
  const bool is_taken = std::ranges::all_of(
      held, [&](char byte) { return step_value(state, byte, out) != Status::rejected; });
  out.is_string_text = false;
  return is_taken ? Status::open : Status::rejected;
}

// `types` is cleared once the literal has begun.
Status TaggedTranslator::step_literal(ArgumentState& state, char byte, Translation& out) const {
  if (state.types != 0 && skips_space(state, byte)) {
    return Status::open;
  }
  if (state.literal.is_outside() && (is_space(byte) || starts_closer({&byte, 1})) &&
      state.types == 0) {
    enter(state, Part::value_closer);
    return step_value_closer(state, byte);
  }
  if (std::exchange(state.types, 0) != 0 && is_space(byte)) {
    return Status::rejected;
  }
  state.spaces = 0;
  const Status status = literals_.step(state.literal, byte, out);
  if (status == Status::complete) {
    enter(state, Part::value_closer);
  }
  return status == Status::rejected ? status : Status::open;
}

Status TaggedTranslator::step_value_closer(ArgumentState& state, char byte) const {
  if (state.match.empty() && skips_space(state, byte)) {
    return Status::open;
  }
  if (!value_closer_.take(state.match, byte)) {
    return Status::rejected;
  }
  if (value_closer_.found(state.match)) {
    enter(state, Part::between);
  }
  return Status::open;
}

std::string TaggedTranslator::scalar_json(std::string_view text) const {
  LiteralState state;
  Translation out;
  for (const char byte : text) {
    literals_.step(state, byte, out);
  }
  return out.json;
}

Outcomes TaggedTranslator::outcomes(const ArgumentState& state) const {
  switch (state.part) {
    case Part::key_closer: {
      const auto is_other = [](std::size_t id) { return id != kStringKeyCloser; };
      return key_closers_.any_of(state.match, is_other) ? Outcomes() : Outcomes{"\""};
    }
    case Part::string:
      return string_.outcomes(state.match.text);
    case Part::quoted_string:
      return quoted_string_.outcomes(state.match.text);
    case Part::literal:
      return literals_.outcomes(state.literal);
    case Part::value_closer:
      return {",", "}"};
    case Part::undecided:
      break;
    default:
      return {};
  }
  if (state.held.empty()) {
    return {};
  }
  if (format_.quote_open.starts_with(state.held)) {
    return {"\""};
  }
  const std::size_t size = scalar_at(state.held, state.types).size;
  const std::string scalar = scalar_json(state.held.substr(0, size));
  const std::string string = '"' + escaped(state.held);
  return size == state.held.size() ? Outcomes{string, scalar}
                                   : Outcomes{string, scalar + ',', scalar + '}'};
}

}  // namespace nextok::chat
