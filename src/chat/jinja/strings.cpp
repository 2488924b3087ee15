#include "chat/jinja/strings.h"

#include <algorithm>
#include <cstring>

#include "base/utf8.h"

namespace nextok::chat::jinja {
namespace {

// `choose` is told where each character starts, in order.
template <class Choose>
Text change_case(const Text& text, Choose choose) {
  const std::string_view bytes = text.view();
  spend_on_characters(bytes.size() * (text.is_ascii() ? 1 : 4));
  TextBuilder out;
  for (std::size_t at = 0; at < bytes.size();) {
    const Text::Run run = text.run_at(at);
    std::string changed;
    while (at < run.end) {
      append_in_case(changed, bytes, at, choose(at));
    }
    out.add(changed, run.mark);
  }
  return out.take();
}

// The first or last separator in the text, as the offsets of its two ends.
std::optional<std::pair<std::size_t, std::size_t>> find_separator(
    std::string_view text, std::optional<std::string_view> separator, bool from_right) {
  if (separator) {
    const std::size_t at =
        from_right ? find_last(text, *separator) : find_first(text, *separator, 0);
    return at == kNowhere ? std::nullopt : std::optional(std::pair(at, at + separator->size()));
  }
  for (std::size_t at = from_right ? text.size() : 0; at != (from_right ? 0 : text.size());) {
    if (is_space(from_right ? base::read_previous(text, at) : base::read_next(text, at))) {
      return std::pair(skip_spaces_back(text, at), skip_spaces(text, at));
    }
  }
  return std::nullopt;
}

}  // namespace

std::size_t find_first(std::string_view text, std::string_view part, std::size_t from) {
  if (part.empty()) {
    return from;
  }
  // Unlike string_view::find, memmem takes linear time on glibc and musl.
  const auto* found = static_cast<const char*>(
      memmem(text.data() + from, text.size() - from, part.data(), part.size()));
  const std::size_t at = found ? found - text.data() : text.size();
  spend_on_bytes(at - from + part.size());
  return found ? at : kNowhere;
}

std::size_t find_last(std::string_view text, std::string_view part) {
  for (std::size_t end = text.size(); end >= part.size(); --end) {
    if (end % 8 == 0) {
      spend(1);
    }
    if (part.empty() || text[end - 1] == part.back()) {
      spend_on_bytes(part.size());
      if (text.substr(0, end).ends_with(part)) {
        return end - part.size();
      }
    }
  }
  return kNowhere;
}

Text strip(const Text& text, std::optional<std::string_view> characters, Ends ends) {
  const std::string_view bytes = text.view();
  const auto goes = [&](std::size_t at) {
    const std::size_t start = at;
    const char32_t code = base::read_next(bytes, at);
    return characters ? find_first(*characters, bytes.substr(start, at - start), 0) != kNowhere
                      : is_space(code);
  };
  std::size_t begin = 0;
  while (ends != Ends::right && begin < bytes.size() && goes(begin)) {
    base::read_next(bytes, begin);
  }
  std::size_t end = bytes.size();
  for (std::size_t at = end; ends != Ends::left && at > begin; end = at) {
    base::read_previous(bytes, at);
    if (!goes(at)) {
      break;
    }
  }
  spend_on_characters(begin + bytes.size() - end);
  return text.slice(begin, end);
}

List split(const Text& text, std::optional<std::string_view> separator, std::int64_t limit,
           bool from_right) {
  if (!separator) {
    spend_on_characters(text.size());
  } else if (separator->empty()) {
    fail({"cannot split at an empty separator"});
  }
  Text rest = separator ? text : strip(text, std::nullopt, from_right ? Ends::right : Ends::left);
  List parts;
  for (std::int64_t done = 0; done != limit; ++done) {
    const auto found = find_separator(rest.view(), separator, from_right);
    if (!found) {
      break;
    }
    const Text before = rest.slice(0, found->first);
    const Text after = rest.slice(found->second, rest.size());
    parts.push_back(Value(from_right ? after : before));
    rest = from_right ? before : after;
  }
  if (separator || rest.size() > 0) {
    parts.push_back(Value(rest));
  }
  return from_right ? parts.reversed() : parts;
}

List split_lines(const Text& text, bool keep_ends) {
  const std::string_view bytes = text.view();
  spend_on_characters(bytes.size());
  List lines;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t end = at;
    if (is_line_break(base::read_next(bytes, at))) {
      at += bytes.substr(end).starts_with("\r\n") ? 1 : 0;
      lines.push_back(Value(text.slice(begin, keep_ends ? at : end)));
      begin = at;
    }
  }
  if (begin < bytes.size()) {
    lines.push_back(Value(text.slice(begin, bytes.size())));
  }
  return lines;
}

Text replace(const Text& text, std::string_view old, const Text& with, std::int64_t limit) {
  const std::string_view bytes = text.view();
  TextBuilder out;
  std::size_t copied = 0;
  for (std::int64_t done = 0; done != limit; ++done) {
    std::size_t at = find_first(bytes, old, copied);
    if (old.empty() && done > 0) {  // It matches before each character, and at the end.
      if (at == bytes.size()) {
        break;
      }
      base::read_next(bytes, at);
    }
    if (at == kNowhere) {
      if (done == 0) {
        return text;
      }
      break;
    }
    out.add(text, copied, at);
    out.add(with);
    copied = at + old.size();
  }
  out.add(text, copied, bytes.size());
  return out.take();
}

Text to_case(const Text& text, Case wanted) {
  return change_case(text, [=](std::size_t) { return wanted; });
}

Text capitalize(const Text& text) {
  return change_case(text, [](std::size_t at) { return at == 0 ? Case::title : Case::lower; });
}

Text to_title(const Text& text) {
  return change_case(text, [&](std::size_t at) {
    return at > 0 && is_cased(base::read_previous(text.view(), at)) ? Case::lower : Case::title;
  });
}

Text escape_html(const Text& text) {
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const std::string_view bytes = text.view();
  spend_on_characters(bytes.size());
  TextBuilder out;
  std::size_t copied = 0;
  for (std::size_t at = 0; (at = bytes.find_first_of(kSpecial, at)) != kNowhere; copied = ++at) {
    out.add(text, copied, at);
    out.add(kEntities[kSpecial.find(bytes[at])], text.run_at(at).mark);
  }
  out.add(text, copied, bytes.size());
  return out.take();
}

}  // namespace nextok::chat::jinja
