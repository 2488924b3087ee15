#include "grammar/gbnf/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

class GbnfReader {
 public:
  GbnfReader(std::string_view text, Rules& rules) : rest_(text), rules_(&rules) {}

  void read_rules() {
    for (skip(true); !rest_.empty(); skip(true)) {
      const std::string_view name = take_name();
      skip(false);
      if (name.empty() || !take_prefix(rest_, "::=")) {
        throw InputError("expected a rule's name and ::=");
      }
      Named& rule = named(name);
      if (std::exchange(rule.is_defined, true)) {
        throw InputError(fmt::format("the rule {} is defined twice", shown(name)));
      }
      skip(true);
      rules_->define(rule.symbol, read_choices(0));
      if (!rest_.empty() && rest_[0] != '\n' && rest_[0] != '\r') {
        throw InputError("expected a text, a set, a rule's name, a group or the end of the line");
      }
    }
  }

  Symbol root() {
    const Symbol symbol = named("root").symbol;
    for (const auto& [name, rule] : named_) {
      if (!rule.is_defined) {
        throw InputError(fmt::format("the rule {} is not defined", shown(name)));
      }
    }
    return symbol;
  }

  [[nodiscard]] std::size_t unread() const { return rest_.size(); }

 private:
  struct Named {
    Symbol symbol;
    bool is_defined = false;
  };

  static std::string shown(std::string_view name) { return std::string(name.substr(0, 64)); }

  Named& named(std::string_view name) {
    const auto [found, is_new] = named_.try_emplace(name);
    if (is_new) {
      found->second.symbol = rules_->declare(shown(name));
    }
    return found->second;
  }

  std::string_view take_until(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_name() {
    return take_until(rest_.find_first_not_of(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"));
  }

  // Skips white space and comments, and line breaks too if `lines` is set.
  void skip(bool lines) {
    for (bool more = true; more;) {
      take_until(rest_.find_first_not_of(lines ? " \t\r\n" : " \t"));
      more = rest_.starts_with('#');
      take_until(more ? rest_.find_first_of("\r\n") : 0);
    }
  }

  // A rule may continue on a line that starts with `|`.
  bool take_bar() {
    const std::string_view before = rest_;
    skip(true);
    if (!take_prefix(rest_, "|")) {
      rest_ = before;
      return false;
    }
    skip(true);
    return true;
  }

  Choices read_choices(std::size_t depth) {
    if (depth > kMaxNesting) {
      throw InputError(fmt::format("groups nest more than {} deep", kMaxNesting));
    }
    Choices choices = {read_symbols(depth)};
    while (take_bar()) {
      rules_->spend(1);
      choices.push_back(read_symbols(depth));
    }
    return choices;
  }

  Symbols read_symbols(std::size_t depth) {
    Symbols symbols;
    while (std::optional<Symbols> item = read_item(depth)) {
      rules_->spend(1);
      skip(depth > 0);
      while (const std::optional<Count> count = take_quantifier(rest_)) {
        if (count->max && *count->max < count->min) {
          throw InputError("a repetition's bounds are the wrong way round");
        }
        item = Symbols{rules_->repeat(rules_->choice({*item}), *count)};
        skip(depth > 0);
      }
      symbols.insert(symbols.end(), item->begin(), item->end());
    }
    return symbols;
  }

  std::optional<Symbols> read_item(std::size_t depth) {
    if (take_prefix(rest_, "\"")) {
      Symbols text;
      while (!take_prefix(rest_, "\"")) {
        text.push_back(rules_->chars(read_char()));
      }
      return text;
    }
    if (take_prefix(rest_, "[")) {
      return Symbols{rules_->chars(read_set())};
    }
    if (take_prefix(rest_, ".")) {
      return Symbols{rules_->chars(0, base::kMaxCodePoint)};
    }
    if (take_prefix(rest_, "(")) {
      skip(true);
      const Symbol group = rules_->choice(read_choices(depth + 1));
      if (!take_prefix(rest_, ")")) {
        throw InputError("expected )");
      }
      return Symbols{group};
    }
    if (rest_.starts_with('<') || rest_.starts_with("!<")) {
      throw InputError("a token, such as <think> or <[7]>, is not supported; write its text");
    }
    const std::string_view name = take_name();
    return name.empty() ? std::nullopt : std::optional(Symbols{named(name).symbol});
  }

  CharSet read_set() {
    const bool is_negated = take_prefix(rest_, "^");
    CharSet set;
    while (!take_prefix(rest_, "]")) {
      const char32_t first = read_char();
      const bool is_range = !rest_.starts_with("-]") && take_prefix(rest_, "-");
      set.push_back({first, is_range ? read_char() : first});
      if (set.back().last < first) {
        throw InputError("a range's ends are the wrong way round");
      }
    }
    return is_negated ? complement(normalised(set)) : set;
  }

  char32_t read_char() {
    if (rest_.empty()) {
      throw InputError("a text or a set is not closed");
    }
    if (!take_prefix(rest_, "\\")) {
      return base::take_char(rest_);
    }
    constexpr std::string_view kEscapes = "trn\\\"[]-";
    constexpr std::u32string_view kMeanings = U"\t\r\n\\\"[]-";
    const std::string_view letter = take_until(1);
    if (const std::size_t at = kEscapes.find(letter); !letter.empty() && at < kEscapes.size()) {
      return kMeanings[at];
    }
    for (const auto& [sign, digits] :
         {std::pair("x", 2U), std::pair("u", 4U), std::pair("U", 8U)}) {
      if (const auto value = letter == sign ? take_hex(rest_, digits) : std::nullopt) {
        return *value;
      }
    }
    throw InputError("an escape is unknown, or names no character");
  }

  std::string_view rest_;
  Rules* rules_;
  std::map<std::string_view, Named> named_;
};

}  // namespace

Symbol read_gbnf(std::string_view text, Rules& rules) {
  if (!base::is_utf8(text)) {
    throw InputError("it is not UTF-8");
  }
  GbnfReader reader(text, rules);
  try {
    reader.read_rules();
  } catch (const InputError& error) {
    text.remove_suffix(reader.unread());
    throw InputError(fmt::format("line {}: {}", std::ranges::count(text, '\n') + 1, error.what()));
  }
  return reader.root();
}

}  // namespace nextok::grammar
