#include "grammar/gbnf/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

// Writes sorted texts as a trie. They all share their first `depth` symbols.
Symbol write_trie(Rules& rules, std::span<const Symbols> texts, std::size_t depth,
                  std::size_t nesting) {
  Choices choices;
  while (!texts.empty()) {
    const Symbols& first = texts.front();
    const auto agrees = [&](const Symbols& text, std::size_t at) {
      return at < first.size() && at < text.size() && text[at] == first[at];
    };
    std::size_t count = 1;
    while (nesting < kMaxNesting && count < texts.size() && agrees(texts[count], depth)) {
      ++count;
    }
    Symbols& shared = choices.emplace_back();
    for (std::size_t at = depth; agrees(texts[count - 1], at); ++at) {
      shared.push_back(first[at]);
    }
    if (count > 1) {
      shared.push_back(write_trie(rules, texts.first(count), depth + shared.size(), nesting + 1));
    }
    texts = texts.subspan(count);
  }
  return rules.choice(std::move(choices));
}

}  // namespace

Symbol Rules::chars(CharSet set) {
  spend(set.size());
  set = normalised(std::move(set));
  const auto [found, is_new] = known_sets_.try_emplace(
      set, Symbol{Symbol::Kind::chars, static_cast<std::uint32_t>(sets_.size())});
  if (is_new) {
    grow(set.size());
    sets_.push_back(std::move(set));
  }
  return found->second;
}

// A long text calls this millions of times, so the cache avoids making a set for each call.
Symbol Rules::chars(char32_t only) {
  if (const auto found = known_characters_.find(only); found != known_characters_.end()) {
    spend(1);
    return found->second;
  }
  return known_characters_[only] = chars(only, only);
}

Symbols Rules::symbols_of(std::string_view utf8) {
  Symbols symbols;
  while (!utf8.empty()) {
    symbols.push_back(chars(base::take_char(utf8)));
  }
  return symbols;
}

Symbol Rules::choice(Choices choices) {
  spend(choices.size());
  if (choices.size() == 1 && choices[0].size() == 1) {
    return choices[0][0];
  }
  const auto [found, is_new] = known_choices_.try_emplace(choices);
  if (is_new) {
    define(found->second = declare(), std::move(choices));
  }
  return found->second;
}

Symbol Rules::repeat(Symbol symbol, Count count) {
  if (const std::size_t max = std::max(count.min, count.max.value_or(0)); max > kMaxRepeats) {
    throw InputError(fmt::format("a repetition of {} is more than {}", max, kMaxRepeats));
  }
  if (count.max && *count.max < count.min) {
    return choice({});
  }
  spend(count.min);
  Symbols symbols(count.min, symbol);
  if (!count.max) {
    const auto [loop, is_new] = known_loops_.try_emplace(symbol);
    if (is_new) {
      loop->second = declare();
      define(loop->second, {{symbol, loop->second}, {}});
    }
    symbols.push_back(loop->second);
  } else if (*count.max > count.min) {
    Symbol rest = optional({symbol});
    for (std::size_t times = count.min + 1; times < *count.max; ++times) {
      rest = optional({symbol, rest});
    }
    symbols.push_back(rest);
  }
  return choice({std::move(symbols)});
}

Symbol Rules::one_of(const std::vector<std::string>& texts) {
  Choices choices;
  choices.reserve(texts.size());
  for (const std::string& each : texts) {
    choices.push_back(symbols_of(each));
  }
  sort_unique(choices);
  return write_trie(*this, choices, 0, 0);
}

Symbol Rules::declare(std::string name) {
  grow(1);
  const auto index = static_cast<std::uint32_t>(rules_.size());
  rules_.emplace_back();
  if (!name.empty()) {
    names_[index] = std::move(name);
  }
  return {Symbol::Kind::rule, index};
}

void Rules::define(Symbol rule, Choices choices) {
  for (const Symbols& symbols : choices) {
    grow(std::max<std::size_t>(symbols.size(), 1));
  }
  rules_.at(rule.index) = std::move(choices);
}

std::string Rules::name_of(std::uint32_t rule) const {
  const auto found = names_.find(rule);
  return found == names_.end() ? "" : found->second;
}

void Rules::grow(std::size_t symbols) {
  size_ += symbols;
  if (size_ > kMaxSymbols) {
    throw InputError(fmt::format("it comes to more than {} symbols", kMaxSymbols));
  }
}

}  // namespace nextok::grammar
