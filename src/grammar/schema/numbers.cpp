#include <algorithm>
#include <map>
#include <tuple>

#include "grammar/schema/json_rules.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxIntegerDigits = 19;
// Decimals of no more digits than this are distinct doubles, so none rounds onto a bound.
constexpr std::size_t kExactDigits = 15;

// The digits of a bound, apart from its sign.
struct Digits {
  std::string whole = "0";
  std::string fraction = {};
  bool is_exclusive = false;
  int sign = 0;

  [[nodiscard]] char at(std::size_t index) const {
    if (index < whole.size()) {
      return whole[index];
    }
    return index - whole.size() < fraction.size() ? fraction[index - whole.size()] : '0';
  }

  // Whether its first `index` digits equal it, because only zeros follow.
  [[nodiscard]] bool ends_at(std::size_t index) const {
    return fraction.find_first_not_of('0', index - whole.size()) == std::string::npos;
  }
};

Digits digits_of(const Bound& bound) {
  std::string_view text = bound.decimal;
  const int sign = take_prefix(text, "-") ? -1 : 1;
  const std::size_t point = std::min(text.find('.'), text.size());
  return {.whole = std::string(text.substr(0, point)),
          .fraction = std::string(text.substr(std::min(point + 1, text.size()))),
          .is_exclusive = bound.is_exclusive,
          .sign = text.find_first_not_of("0.") == std::string_view::npos ? 0 : sign};
}

// Writes the unsigned numbers between two bounds, a digit at a time. A bound limits the next digit
// only while the digits so far equal its own, which `on_min` and `on_max` say.
class Magnitudes {
 public:
  Magnitudes(Rules& rules, bool is_integer, Digits min, std::optional<Digits> max)
      : rules_(&rules), is_integer_(is_integer), min_(std::move(min)), max_(std::move(max)) {}

  Symbol all() {
    const std::size_t shortest = min_.whole.size();
    const std::size_t longest = std::max(kMaxIntegerDigits, shortest + 1);
    Choices choices;
    for (length_ = shortest; length_ <= longest && (!max_ || length_ <= max_->whole.size());
         ++length_) {
      known_.clear();
      choices.push_back({from(0, length_ == shortest, max_ && length_ == max_->whole.size())});
    }
    return rules_->choice(std::move(choices));
  }

 private:
  Symbol from(std::size_t index, bool on_min, bool on_max) {
    const auto key = std::tuple(index, on_min, on_max);
    if (const auto found = known_.find(key); found != known_.end()) {
      return found->second;
    }
    Choices choices;
    if (index >= length_ && may_end(index, on_min, on_max)) {
      choices.emplace_back();
    }
    if (index < length_ || (!is_integer_ && index < kExactDigits)) {
      const Symbol digit = next_digit(index, on_min, on_max);
      choices.push_back(index == length_ ? Symbols{rules_->chars('.'), digit} : Symbols{digit});
    }
    return known_[key] = rules_->choice(std::move(choices));
  }

  [[nodiscard]] bool may_end(std::size_t index, bool on_min, bool on_max) const {
    return (!on_min || (min_.ends_at(index) && !min_.is_exclusive)) &&
           (!on_max || !max_->ends_at(index) || !max_->is_exclusive);
  }

  Symbol next_digit(std::size_t index, bool on_min, bool on_max) {
    const char lowest = index == 0 && length_ > 1 ? '1' : '0';
    const char first = on_min ? min_.at(index) : lowest;
    const char last = on_max ? max_->at(index) : '9';
    std::map<Symbol, CharSet> by_rest;
    for (char digit = first; digit <= last; ++digit) {
      const Symbol rest = from(index + 1, on_min && digit == first, on_max && digit == last);
      by_rest[rest].push_back({static_cast<char32_t>(digit), static_cast<char32_t>(digit)});
    }
    Choices choices;
    for (const auto& [rest, set] : by_rest) {
      choices.push_back({rules_->chars(set), rest});
    }
    return rules_->choice(std::move(choices));
  }

  Rules* rules_;
  bool is_integer_;
  Digits min_;
  std::optional<Digits> max_;
  std::size_t length_ = 0;  // Of the part before the point.
  std::map<std::tuple<std::size_t, bool, bool>, Symbol> known_;
};

Symbol unbounded_number(Rules& rules, bool is_integer) {
  const Symbol digit = rules.chars('0', '9');
  Symbols symbols = {
      rules.optional({rules.chars('-')}),
      rules.choice({{rules.chars('0')},
                    {rules.chars('1', '9'), rules.repeat(digit, {0, kMaxIntegerDigits - 1})}})};
  if (!is_integer) {
    symbols.push_back(rules.optional({rules.chars('.'), rules.repeat(digit, {1, 17})}));
    symbols.push_back(rules.optional(
        {rules.one_of({"e", "E", "e+", "E+", "e-", "E-"}), rules.repeat(digit, {1, 2})}));
  }
  return rules.choice({symbols});
}

}  // namespace

Symbol json_number(Rules& rules, bool is_integer, const std::optional<Bound>& min,
                   const std::optional<Bound>& max) {
  if (!min && !max) {
    return unbounded_number(rules, is_integer);
  }
  const std::optional<Digits> low = min ? std::optional(digits_of(*min)) : std::nullopt;
  const std::optional<Digits> high = max ? std::optional(digits_of(*max)) : std::nullopt;
  Choices choices;
  if (!high || high->sign >= 0) {
    choices.push_back(
        {Magnitudes(rules, is_integer, low && low->sign >= 0 ? *low : Digits(), high).all()});
  }
  if (!low || low->sign < 0) {
    const Digits nearest = high && high->sign < 0 ? *high : Digits{.is_exclusive = true};
    choices.push_back({rules.chars('-'), Magnitudes(rules, is_integer, nearest, low).all()});
  }
  return rules.choice(std::move(choices));
}

}  // namespace nextok::grammar
