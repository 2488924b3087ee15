#include "grammar/syntax/regex.h"

#include <optional>
#include <utility>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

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
  RegexReader(std::string_view pattern, Rules& rules)
      : rest_(pattern),
        rules_(&rules),
        anything_(rules.repeat(rules.chars(0, base::kMaxCodePoint), {})) {}

  std::vector<Condition> read() {
    std::vector<Condition> conditions;
    const bool looks_ahead = rest_.starts_with("^(?=") || rest_.starts_with("^(?!");
    rest_.remove_prefix(looks_ahead ? 1 : 0);
    while (looks_ahead && (rest_.starts_with("(?=") || rest_.starts_with("(?!"))) {
      const bool is_negated = rest_[2] == '!';
      rest_.remove_prefix(3);
      conditions.push_back({rules_->choice(read_anchored(true)), is_negated});
      expect(take_prefix(rest_, ")"), "a group is not closed");
    }
    Choices choices = read_anchored(looks_ahead);
    expect(rest_.empty(), "a group is not opened");
    expect(!looks_ahead || choices.size() == 1, "a lookahead must hold for all alternatives");
    conditions.push_back({rules_->choice(std::move(choices))});
    return conditions;
  }

 private:
  static void expect(bool holds, const char* cause) {
    if (!holds) {
      throw InputError(cause);
    }
  }

  // Reads the top-level alternatives. A pattern is searched for, so any text may come before it
  // unless it has ^, and after it unless it has $.
  Choices read_anchored(bool at_start) {
    Choices choices;
    do {
      const bool starts = take_prefix(rest_, "^") || at_start;
      Symbols& symbols = choices.emplace_back(read_symbols(0));
      symbols.insert(symbols.begin(), starts ? 0 : 1, anything_);
      symbols.insert(symbols.end(), take_prefix(rest_, "$") ? 0 : 1, anything_);
      expect(rest_.empty() || rest_[0] == '|' || rest_[0] == ')', "an anchor is not at an end");
    } while (take_prefix(rest_, "|"));
    return choices;
  }

  Symbols read_symbols(std::size_t depth) {
    Symbols symbols;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')' && rest_[0] != '$') {
      symbols.push_back(read_atom(depth));
      if (const std::optional<Count> count = take_quantifier(rest_)) {
        symbols.back() = rules_->repeat(symbols.back(), *count);
        take_prefix(rest_, "?");  // A lazy quantifier matches the same texts.
      }
    }
    return symbols;
  }

  Symbol read_atom(std::size_t depth) {
    if (take_prefix(rest_, "(")) {
      return read_group(depth + 1);
    }
    if (take_prefix(rest_, "[")) {
      return rules_->chars(read_set());
    }
    if (take_prefix(rest_, ".")) {
      return rules_->chars(complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    }
    expect(rest_[0] != '^', "an anchor is not at an end");
    expect(!rest_.starts_with("{,") && !take_quantifier(rest_), "a quantifier is misplaced");
    return rules_->chars(read_chars());
  }

  Symbol read_group(std::size_t depth) {
    expect(depth <= kMaxNesting, "groups nest too deep");
    if (!rest_.starts_with("?<=") && !rest_.starts_with("?<!") &&
        (take_prefix(rest_, "?<") || take_prefix(rest_, "?P<"))) {
      expect(rest_.find('>') != std::string_view::npos, "a group's name is not closed");
      rest_.remove_prefix(rest_.find('>') + 1);
    } else {
      expect(take_prefix(rest_, "?:") || !rest_.starts_with('?'),
             "it has a flag, a lookbehind, or a lookahead that does not follow the first ^");
    }
    Choices choices = {read_symbols(depth)};
    while (take_prefix(rest_, "|")) {
      choices.push_back(read_symbols(depth));
    }
    expect(take_prefix(rest_, ")"), "a group is not closed, or holds an anchor");
    return rules_->choice(std::move(choices));
  }

  CharSet read_set() {
    const bool is_negated = take_prefix(rest_, "^");
    const auto is_one = [](const CharSet& set) {
      return set.size() == 1 && set[0].first == set[0].last;
    };
    CharSet set;
    while (!take_prefix(rest_, "]")) {
      CharSet more = read_chars();
      if (is_one(more) && !rest_.starts_with("-]") && take_prefix(rest_, "-")) {
        const CharSet last = read_chars();
        expect(is_one(last) && last[0].last >= more[0].first, "a range has a bad end");
        more[0].last = last[0].last;
      }
      rules_->spend(more.size());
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
      if (const std::size_t at = std::u32string_view(U"tnvfr").find(read); at < 5) {
        read = static_cast<char32_t>('\t' + at);
      } else {
        constexpr char32_t kFirstSurrogate = 0xD800;
        expect(read == 'x' || read == 'u', R"(it has an escape such as \b, \p or \1)");
        read = take_hex(rest_, read == 'x' ? 2 : 4).value_or(kFirstSurrogate);
        expect(read < kFirstSurrogate || read > 0xDFFF, "an escape names no whole character");
      }
    }
    return {{read, read}};
  }

  std::string_view rest_;
  Rules* rules_;
  Symbol anything_;
};

}  // namespace

std::vector<Condition> read_regex(std::string_view pattern, Rules& rules) {
  return RegexReader(pattern, rules).read();
}

}  // namespace nextok::grammar
