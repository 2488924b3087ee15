#include "chat/reply/markers.h"

#include <algorithm>
#include <utility>

#include "decode/text/marker_set.h"

namespace nextok::chat {
namespace {

// White space before a marker is free, unless the format has channels.
std::string_view trim_marker(std::string_view text, const ReplyFormat& format, const Atoms& atoms) {
  return format.answer_open.empty() ? atoms.trim_start(text) : atoms.trim_header(text);
}

// The start of a call that tells it from text and from other markers. Bare JSON has none.
std::string_view opener_of(std::string_view call, const ReplyFormat& format, const Atoms& atoms) {
  for (const std::string_view place : {kNamePlace, kIdPlace, kIndexPlace}) {
    call = call.substr(0, call.find(place));
  }
  const auto is_distinct = [&](std::string_view opener) {
    const auto shares = [&](const std::string& other) {
      return trimmed(other).starts_with(trimmed(opener));
    };
    return !shares(format.reasoning_open) && std::ranges::none_of(format.answer_open, shares) &&
           std::ranges::none_of(format.markup, shares);
  };
  for (const std::string_view tag : atoms.tags(call)) {
    if (is_distinct(through(call, tag))) {
      return through(call, tag);
    }
  }
  const bool is_json = call.starts_with('{') || call.starts_with("[{");
  return !is_json && trimmed(call).size() > 2 && is_distinct(call) ? atoms.trim_end(call) : "";
}

class Marker {
 public:
  Marker(const ReplyFormat& format, MarkedFormat& made)
      : format_(&format), made_(&made), atoms_({made.tokens.begin(), made.tokens.end()}) {}

  void run() {
    made_->reasoning_close = mark(atoms_.trim(format_->reasoning_close));
    add_marker(Start::Kind::reasoning, format_->reasoning_open);
    for (const std::string& text : format_->answer_open) {
      add_marker(Start::Kind::answer, text);
    }
    for (const std::string& text : format_->markup) {
      add_marker(Start::Kind::markup, text);
    }
    if (format_->calls) {
      add_calls(*format_->calls);
    }
  }

 private:
  [[nodiscard]] std::string mark(std::string_view text) const {
    return decoding::marked(text, made_->tokens);
  }

  // A marker token cannot be ordinary text, so it settles the matter as an opener does.
  [[nodiscard]] std::size_t opener_size(std::string_view text, std::string_view opener) const {
    const std::vector<std::string_view> tokens = atoms_.special_tokens(text);
    if (!tokens.empty() && (opener.empty() || through(text, tokens[0]).size() < opener.size())) {
      opener = through(text, tokens[0]);
    }
    return mark(opener).size();
  }

  void add_marker(Start::Kind kind, std::string_view given) {
    std::string_view text = trim_marker(given, *format_, atoms_);
    text = kind == Start::Kind::answer && !has_tag(text) ? text : atoms_.trim_end(text);
    if (!text.empty()) {
      made_->starts.push_back({.kind = kind,
                               .text = mark(text),
                               .opener_size = opener_size(text, text),
                               .may_follow_text = kind != Start::Kind::answer || has_tag(text)});
    }
  }

  [[nodiscard]] bool has_tag(std::string_view text) const { return !atoms_.tags(text).empty(); }

  [[nodiscard]] std::string up_to_arguments(const std::string& text) const {
    const Syntax syntax = format_->calls->arguments.syntax;
    return syntax == Syntax::tagged ? std::string(atoms_.trim_end(text))
                                    : text + std::string(first_byte(syntax));
  }

  void add_call(const std::string& whole) {
    const std::string_view text = trim_marker(whole, *format_, atoms_);
    const std::string_view opener = opener_of(text, *format_, atoms_);
    made_->starts.push_back(
        {.kind = Start::Kind::call,
         .text = mark(text),
         .opener_size = opener_size(text, opener),
         .may_follow_text = !opener.empty() && (has_tag(opener) || format_->answer_open.empty())});
    // Models sometimes leave the opener out. A name alone is too little to go by.
    const std::string_view rest = atoms_.trim_start(text.substr(opener.size()));
    if (!opener.empty() && (!rest.starts_with(kNamePlace) || has_tag(rest))) {
      made_->starts.push_back({.kind = Start::Kind::call, .text = mark(rest), .is_guess = true});
    }
  }

  void add_calls(const CallFormat& given) {
    CallFormat& calls = made_->calls.emplace(given);
    const std::string tail(atoms_.trim_end(given.tail));
    const std::string gap = given.tail.substr(tail.size());
    const std::string between = gap + given.separator.value_or("");
    const std::string_view close = atoms_.trim_end(given.close);
    const bool is_list = !trimmed(given.open + given.separator.value_or("") + given.close).empty();
    for (const std::string& head : given.heads) {
      add_call(up_to_arguments(given.open + head));
      if (is_list && given.separator) {
        made_->after_call.push_back(
            {.kind = Start::Kind::call, .text = mark(up_to_arguments(between + head))});
      }
    }
    if (!close.empty()) {
      made_->after_call.push_back(
          {.kind = Start::Kind::close, .text = mark(gap + std::string(close))});
    }
    calls.tail = mark(tail);
    calls.close = mark(close);
    ArgumentFormat& arguments = calls.arguments;
    arguments.value_close = atoms_.trim_end(arguments.value_close);
    for (std::string* text :
         {&arguments.key_open, &arguments.string_key_close, &arguments.value_close,
          &arguments.quote_open, &arguments.quote_close}) {
      *text = mark(*text);
    }
    for (std::string& text : arguments.key_close) {
      text = mark(text);
    }
  }

  const ReplyFormat* format_;
  MarkedFormat* made_;
  Atoms atoms_;
};

}  // namespace

MarkedFormat::MarkedFormat(const ReplyFormat& format, std::vector<std::string> marker_tokens)
    : tokens(std::move(marker_tokens)), has_markup(!format.markup.empty()) {
  Marker(format, *this).run();
}

std::vector<std::string> MarkedFormat::openers(bool has_tools) const {
  std::vector<std::string> texts;
  for (const Start& start : starts) {
    if (start.may_follow_text && (has_tools || start.kind != Start::Kind::call)) {
      texts.push_back(start.text.substr(0, start.opener_size));
    }
  }
  return texts;
}

bool MarkedFormat::calls_need_line_breaks() const {
  if (!calls) {
    return false;
  }
  const std::string fixed = calls->open + calls->heads.front() + calls->tail + calls->close;
  return trimmed(fixed).find('\n') != std::string_view::npos;
}

RegionMarkers region_markers(const ReplyFormat& format, const Atoms& atoms) {
  const auto trim = [&](std::string_view text) {
    return std::string(atoms.trim_end(trim_marker(text, format, atoms)));
  };
  RegionMarkers markers = {trim(format.reasoning_open), trim(format.reasoning_close), "", ""};
  for (const auto* texts : {&format.answer_open, &format.markup}) {
    for (const std::string& text : *texts) {
      markers.markup.insert(markers.markup.end(), atoms.tags(text).empty() ? 0 : 1, trim(text));
    }
  }
  if (!format.calls) {
    return markers;
  }
  // Ordinary words may open a call only where tools are offered, which a constraint knows.
  for (const std::string& head : format.calls->heads) {
    const std::string call = trim(format.calls->open + head);
    if (const std::string_view opener = opener_of(call, format, atoms);
        markers.tool_call_open.empty() && !atoms.tags(opener).empty()) {
      markers.tool_call_open = opener;
    }
  }
  const std::string close = trim(format.calls->close);
  if (const std::vector<std::string_view> tags = atoms.tags(close); !tags.empty()) {
    markers.tool_call_close = from(close, tags.front());
  } else if (const auto in_tail = atoms.tags(format.calls->tail); !in_tail.empty()) {
    markers.tool_call_close = in_tail.back();
  }
  return markers;
}

}  // namespace nextok::chat
