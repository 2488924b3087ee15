#include "grammar/schema/json_rules.h"

#include <algorithm>
#include <ranges>

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxIndentation = 24;

// Nothing, a space, or a line break and an indentation.
Symbol gap(Rules& rules) {
  const Symbol blank = rules.chars({{' ', ' '}, {'\t', '\t'}});
  return rules.choice(
      {{}, {rules.chars(' ')}, {rules.chars('\n'), rules.repeat(blank, {0, kMaxIndentation})}});
}

Symbol comma(Rules& rules) { return rules.choice({{rules.chars(','), gap(rules)}}); }

Symbol key_and_value(Rules& rules, Symbol key, Symbol value) {
  return rules.choice({{key, rules.chars(':'), rules.optional({rules.chars(' ')}), value}});
}

Symbol enclosed(Rules& rules, char32_t open, Symbol some, char32_t close, bool may_be_empty) {
  const Symbols inside = {some, gap(rules)};
  return rules.choice(
      {{rules.chars(open), gap(rules),
        may_be_empty ? rules.optional(inside) : rules.choice({inside}), rules.chars(close)}});
}

// One item or more, with commas between.
Symbol items(Rules& rules, const Symbols& first, Symbol others, Count count) {
  if (count.max && *count.max < std::max<std::size_t>(count.min, 1)) {
    return rules.choice({});
  }
  const Symbol separator = comma(rules);
  const std::size_t listed =
      std::clamp<std::size_t>(first.size(), 1, count.max.value_or(first.size() + 1));
  Symbol rest = rules.repeat(rules.choice({{separator, others}}),
                             {count.min - std::min(count.min, listed),
                              count.max ? std::optional(*count.max - listed) : std::nullopt});
  for (std::size_t index = listed - 1; index > 0; --index) {
    const Symbols more = {separator, first[index], rest};
    rest = index < count.min ? rules.choice({more}) : rules.optional(more);
  }
  return rules.choice({{first.empty() ? others : first[0], rest}});
}

}  // namespace

Symbol json_object(Rules& rules, const std::vector<Member>& members) {
  const Symbol separator = comma(rules);
  Symbol some = rules.choice({});    // At least one of the members from here on.
  Symbol rest = rules.choice({{}});  // What may follow the member before them.
  bool may_be_empty = true;
  for (const Member& member : std::views::reverse(members)) {
    Choices choices = {{key_and_value(rules, rules.text(member.key), member.value), rest}};
    if (!member.is_required) {
      choices.push_back({some});
    }
    may_be_empty = may_be_empty && !member.is_required;
    some = rules.choice(choices);
    rest = may_be_empty ? rules.optional({separator, some}) : rules.choice({{separator, some}});
  }
  return enclosed(rules, '{', some, '}', may_be_empty);
}

Symbol json_map(Rules& rules, Symbol key, Symbol value, Count count) {
  return enclosed(rules, '{', items(rules, {}, key_and_value(rules, key, value), count), '}',
                  count.min == 0);
}

Symbol json_array(Rules& rules, const Symbols& first, Symbol others, Count count) {
  return enclosed(rules, '[', items(rules, first, others, count), ']', count.min == 0);
}

}  // namespace nextok::grammar
