#include <optional>
#include <utility>

#include "base/utf8.h"
#include "grammar/automata/regex.h"

namespace nextok::grammar {
namespace {

using enum Regex::Kind;

std::optional<CharSet> shorthand(char32_t letter) {
  switch (letter) {
    case 'd':
      return CharSet{{'0', '9'}};
    case 'w':
      return CharSet{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    case 's':
      return CharSet{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                     {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                     {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    default:
      return std::nullopt;
  }
}

class RegexReader {
 public:
  explicit RegexReader(std::string_view pattern) : rest_(pattern) {}

  Regex read() {
    Regex regex = read_choice(0);
    expect(rest_.empty(), "a group is not opened");
    return regex;
  }

 private:
  static void expect(bool holds, const char* cause) {
    if (!holds) {
      throw Unenforceable(cause);
    }
  }

  static Regex one_of(CharSet set) { return {.kind = chars, .set = normalised(std::move(set))}; }

  static Regex around(Regex::Kind kind, Regex inner, Count count = {}) {
    Regex outer = {.kind = kind, .count = count};
    outer.parts.push_back(std::move(inner));
    return outer;
  }

  Regex read_choice(std::size_t depth) {
    expect(depth <= kMaxNesting, "groups nest too deep");
    Regex regex = {.kind = choice};
    do {
      regex.parts.push_back(read_sequence(depth));
    } while (take_prefix(rest_, "|"));
    return regex;
  }

  Regex read_sequence(std::size_t depth) {
    Regex regex;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      Regex atom = read_atom(depth);
      if (const std::optional<Count> count = take_quantifier(rest_)) {
        expect(!count->is_empty(), "a repetition's bounds are the wrong way round");
        atom = around(repeat, std::move(atom), *count);
        take_prefix(rest_, "?");  // A lazy quantifier matches the same texts.
      }
      regex.parts.push_back(std::move(atom));
    }
    return regex;
  }

  Regex read_atom(std::size_t depth) {
    if (take_prefix(rest_, "(")) {
      Regex group = read_group(depth + 1);
      expect(take_prefix(rest_, ")"), "a group is not closed");
      return group;
    }
    if (take_prefix(rest_, "[")) {
      return one_of(read_set());
    }
    if (take_prefix(rest_, ".")) {
      return one_of(complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    }
    if (take_prefix(rest_, "^")) {
      return {.kind = start};
    }
    if (take_prefix(rest_, "$")) {
      return around(not_ahead, one_of({{0, base::kMaxCodePoint}}));
    }
    expect(!rest_.starts_with("{,") && !take_quantifier(rest_), "a quantifier is misplaced");
    return one_of(read_chars());
  }

  Regex read_group(std::size_t depth) {
    if (take_prefix(rest_, "?=")) {
      return around(ahead, read_choice(depth));
    }
    if (take_prefix(rest_, "?!")) {
      return around(not_ahead, read_choice(depth));
    }
    if (!rest_.starts_with("?<=") && !rest_.starts_with("?<!") &&
        (take_prefix(rest_, "?<") || take_prefix(rest_, "?P<"))) {
      expect(rest_.find('>') != std::string_view::npos, "a group's name is not closed");
      rest_.remove_prefix(rest_.find('>') + 1);
    } else {
      expect(take_prefix(rest_, "?:") || !rest_.starts_with('?'), "it has a flag or a lookbehind");
    }
    return read_choice(depth);
  }

  CharSet read_set() {
    const bool is_negated = take_prefix(rest_, "^");
    const auto is_one = [](const CharSet& set) {
      return set.size() == 1 && set[0].first == set[0].last;
    };
    CharSet set;
    while (!take_prefix(rest_, "]")) {
      // ECMAScript reads [[:alpha:]] as a set and a bracket, which no author means.
      expect(
          !rest_.starts_with("[:") || rest_.substr(0, 10).find(":]", 6) == std::string_view::npos,
          "it has a POSIX class");
      CharSet more = take_prefix(rest_, "\\b") ? CharSet{{'\b', '\b'}} : read_chars();
      if (is_one(more) && !rest_.starts_with("-]") && take_prefix(rest_, "-")) {
        const CharSet last = read_chars();
        if (is_one(last)) {
          expect(last[0].last >= more[0].first, "a range's ends are the wrong way round");
          more[0].last = last[0].last;
        } else {  // As in [+-\d], where the dash stands for itself.
          more.push_back({'-', '-'});
          more.insert(more.end(), last.begin(), last.end());
        }
      }
      set.insert(set.end(), more.begin(), more.end());
    }
    return is_negated ? complement(normalised(set)) : set;
  }

  // One character, or the set that an escape stands for.
  CharSet read_chars() {
    const bool is_escape = take_prefix(rest_, "\\");
    expect(!rest_.empty(), "it ends too soon");
    char32_t read = base::take_char(rest_);
    const char32_t lower = read | 0x20U;
    if (is_escape && ((lower >= 'a' && lower <= 'z') || (read >= '0' && read <= '9'))) {
      if (const std::optional<CharSet> set = shorthand(lower)) {
        return lower == read ? *set : complement(*set);
      }
      read = read_escape(read);
    }
    return {{read, read}};
  }

  char32_t read_escape(char32_t letter) {
    if (const std::size_t at = std::u32string_view(U"tnvfr").find(letter); at < 5) {
      return static_cast<char32_t>('\t' + at);
    }
    if (letter == '0' && rest_.find_first_of("0123456789") != 0) {
      return 0;
    }
    expect(letter == 'x' || letter == 'u', R"(it has an escape such as \b, \p or \1)");
    const bool has_braces = letter == 'u' && take_prefix(rest_, "{");
    const std::size_t digits = letter == 'x' ? 2 : 4;
    const std::optional<char32_t> code = take_hex(rest_, has_braces ? rest_.find('}') : digits);
    expect(code && (!has_braces || take_prefix(rest_, "}")), "an escape names no character");
    std::string_view after = rest_;
    if (*code >> 10U == 0xD800 >> 10U && take_prefix(after, "\\u")) {
      if (const char32_t low = take_hex(after, 4).value_or(0); low >> 10U == 0xDC00 >> 10U) {
        rest_ = after;
        return 0x10000 + ((*code & 0x3FFU) << 10U | (low & 0x3FFU));
      }
    }
    return *code;
  }

  std::string_view rest_;
};

}  // namespace

Regex parse_regex(std::string_view pattern, Budget& budget) {
  budget.spend(32 * pattern.size());  // A tree takes about a hundred times the memory of its text.
  return RegexReader(pattern).read();
}

}  // namespace nextok::grammar
