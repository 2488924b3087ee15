#include "grammar/automata/numbers.h"

#include <algorithm>
#include <compare>
#include <string>

#include "grammar/automata/regex.h"

namespace nextok::grammar {
namespace {

struct Decimal {
  explicit Decimal(std::string_view text) : is_negative(take_prefix(text, "-")) {
    const std::size_t point = std::min(text.find('.'), text.size());
    whole = text.substr(0, point);
    fraction = text.substr(std::min(point + 1, text.size()));
    fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
    is_negative = is_negative && (whole != "0" || !fraction.empty());
  }

  bool is_negative;
  std::string_view whole;
  std::string_view fraction;
};

// Runs a reader of digits beside the syntax of a number, so that it sees only well-formed texts.
template <class Progress, class Step, class Accepts>
DfaPtr explore_numbers(const Progress& start, const Step& step, const Accepts& accepts,
                       Budget& budget) {
  CharSet signs = {{'-', '-'}, {'.', '.'}};
  for (char32_t digit = '0'; digit <= '9'; ++digit) {
    signs.push_back({digit, digit});
  }
  const Dfa& syntax = *any_number();
  using Key = std::pair<Dfa::State, Progress>;
  return Dfa::explore(
      Alphabet({&signs, 1}), Key(Dfa::kStart, start),
      [&](Key key, char32_t character) {
        key.first = syntax.step(key.first, character);
        return key.first != Dfa::kDead && step(key.second, static_cast<char>(character))
                   ? std::optional(key)
                   : std::nullopt;
      },
      [&](const Key& key) { return syntax.is_accepting(key.first) && accepts(key.second); },
      budget);
}

// Compares a text with a bound, a digit at a time.
struct Comparing {
  bool is_negative = false;
  bool is_in_fraction = false;
  std::size_t digits = 0;  // Of the current part, up to one more than the bound has.
  int order = 0;           // Of the magnitudes, by the digits so far.

  auto operator<=>(const Comparing&) const = default;

  void take(char character, const Decimal& bound) {
    if (character == '-') {
      is_negative = true;
    } else if (character == '.') {
      *this = {is_negative, true, 0, whole_order(bound)};
    } else if (is_negative == bound.is_negative && (!is_in_fraction || order == 0)) {
      const std::string_view part = is_in_fraction ? bound.fraction : bound.whole;
      const char own = digits < part.size() ? part[digits] : '0';
      order = order != 0 ? order : std::clamp(character - own, -1, 1);
      digits = is_in_fraction && order != 0 ? 0 : std::min(digits + 1, part.size() + 1);
    }
  }

  [[nodiscard]] int whole_order(const Decimal& bound) const {
    if (digits == bound.whole.size()) {
      return order;
    }
    return digits < bound.whole.size() ? -1 : 1;
  }

  [[nodiscard]] int result(const Decimal& bound) const {
    if (is_negative != bound.is_negative) {
      return is_negative ? -1 : 1;
    }
    int magnitude = is_in_fraction ? order : whole_order(bound);
    if (magnitude == 0 && (is_in_fraction ? digits : 0) < bound.fraction.size()) {
      magnitude = -1;
    }
    return is_negative ? -magnitude : magnitude;
  }
};

// A step of 0.25 is the factor 25 at a scale of 2, and 3000 is the factor 3 with three zeros.
struct Divisor {
  std::size_t factor = 0;
  std::size_t zeros = 0;
  std::size_t scale = 0;
};

// Divides a text by a step, a digit at a time. The last zeros are kept out of the remainder, so a
// step of a million needs seven states and not a million.
struct Dividing {
  std::size_t remainder = 0;
  std::size_t zeros = 0;
  std::optional<std::size_t> decimals = {};

  auto operator<=>(const Dividing&) const = default;

  bool take(char character, const Divisor& divisor) {
    if (character == '.') {
      decimals = 0;
      return divisor.scale != 0 || remainder == 0;
    }
    if (decimals == divisor.scale) {
      return character == '0';
    }
    if (character != '-') {
      decimals = decimals ? std::optional(*decimals + 1) : std::nullopt;
      append(static_cast<std::size_t>(character - '0'), divisor);
    }
    return true;
  }

  void append(std::size_t digit, const Divisor& divisor) {
    if (digit == 0 && zeros < divisor.zeros) {
      ++zeros;
      return;
    }
    for (; digit != 0 && zeros != 0; --zeros) {
      remainder = remainder * 10 % divisor.factor;
    }
    remainder = (remainder * 10 + digit) % divisor.factor;
  }
};

}  // namespace

const DfaPtr& any_number() {
  static const DfaPtr dfa = dfa_of_regex(R"(0(\.\d+)?|-0\.0*[1-9]\d*|-?[1-9]\d*(\.\d+)?)");
  return dfa;
}

const DfaPtr& any_integer() {
  static const DfaPtr dfa = dfa_of_regex(R"((0|-?[1-9]\d*)(\.0+)?)");
  return dfa;
}

DfaPtr numbers_compared(Comparison wanted, std::string_view decimal, Budget& budget) {
  const Decimal bound(decimal);
  const auto step = [&](Comparing& progress, char character) {
    progress.take(character, bound);
    return true;
  };
  const auto accepts = [&](const Comparing& progress) {
    const int order = progress.result(bound);
    return (order < 0 && wanted.less) || (order == 0 && wanted.equal) ||
           (order > 0 && wanted.greater);
  };
  return explore_numbers(Comparing(), step, accepts, budget);
}

DfaPtr multiples_of(std::string_view decimal, Budget& budget) {
  const Decimal given(decimal);
  const std::string digits = std::string(given.whole).append(given.fraction);
  std::string_view factor = std::string_view(digits).substr(0, digits.find_last_not_of('0') + 1);
  const std::size_t zeros = digits.size() - factor.size();
  const Divisor step = {take_count(factor).value_or(1), zeros, given.fraction.size()};
  if (step.factor > kMaxAutomatonStates) {
    throw Unenforceable("it has too many digits");
  }
  const auto accepts = [&](Dividing progress) {
    for (std::size_t done = progress.decimals.value_or(0); done < step.scale; ++done) {
      progress.append(0, step);
    }
    return progress.remainder == 0 && progress.zeros == step.zeros;
  };
  const DfaPtr dfa = explore_numbers(
      Dividing{.zeros = step.zeros},
      [&](Dividing& progress, char character) { return progress.take(character, step); }, accepts,
      budget);
  return minimized(*dfa, budget);  // Only the last digits matter for factors of 2 and 5.
}

}  // namespace nextok::grammar
