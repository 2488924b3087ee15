#include "grammar/gbnf/flat_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxExpansionDepth = 2048;
constexpr std::size_t kMaxExpansions = 10'000'000;

// Finds the rules that can derive a text made only of the sets that `passes` accepts. If it accepts
// none, those are the rules that can be empty.
template <class Passes>
std::vector<bool> derivable(const std::vector<Choices>& rules, const Passes& passes) {
  // For each choice: its rule, and how many of its symbols are not yet known to derive such a text.
  std::vector<std::pair<std::uint32_t, std::size_t>> waiting;
  std::vector<std::vector<std::size_t>> uses(rules.size());
  std::vector<std::uint32_t> proven;
  for (std::uint32_t rule = 0; rule < rules.size(); ++rule) {
    for (const Symbols& symbols : rules[rule]) {
      std::size_t unproven = 0;
      for (const Symbol symbol : symbols) {
        if (symbol.kind == Symbol::Kind::rule) {
          uses[symbol.index].push_back(waiting.size());
        }
        unproven += symbol.kind == Symbol::Kind::rule || !passes(symbol) ? 1U : 0U;
      }
      waiting.emplace_back(rule, unproven);
      proven.insert(proven.end(), unproven == 0 ? 1 : 0, rule);
    }
  }
  std::vector<bool> found(rules.size());
  while (!proven.empty()) {
    const std::uint32_t rule = proven.back();
    proven.pop_back();
    found[rule] = true;
    for (const std::size_t use : std::exchange(uses[rule], {})) {
      if (--waiting[use].second == 0) {
        proven.push_back(waiting[use].first);
      }
    }
  }
  return found;
}

// llama.cpp expands the leftmost symbols of a rule by recursion, with no memo. This finds left
// recursion, and measures how deep and how wide that expansion would be.
class RecursionCheck {
 public:
  RecursionCheck(const FlatRules& grammar, const Rules& rules)
      : grammar_(&grammar),
        rules_(&rules),
        may_be_empty_(derivable(rules.rules(), [](Symbol /*symbol*/) { return false; })),
        expansions_(may_be_empty_.size()) {}

  struct Expansion {
    std::size_t count = 0;  // Of the rules entered. 0 until it is known.
    std::size_t depth = 0;
    bool is_open = false;  // It is being expanded now.
  };

  Expansion expand(std::uint32_t rule, std::size_t depth) {
    if (expansions_[rule].is_open) {
      const std::string name = rules_->name_of(rule);
      throw InputError(name.empty()
                           ? "it repeats something that may be empty, or recurs on the left"
                           : fmt::format("the rule {} is left-recursive", name));
    }
    if (depth + expansions_[rule].depth > kMaxExpansionDepth) {
      throw InputError(
          fmt::format("more than {} rules each begin with the next", kMaxExpansionDepth));
    }
    if (expansions_[rule].count != 0) {
      return expansions_[rule];
    }
    expansions_[rule].is_open = true;
    Expansion total = {.count = 1};
    const Symbols& symbols = grammar_->symbols();
    for (std::uint32_t at : grammar_->starts(rule)) {
      for (bool is_leftmost = true; is_leftmost && symbols[at].kind == Symbol::Kind::rule; ++at) {
        const Expansion inner = expand(symbols[at].index, depth + 1);
        total.count = std::min(total.count + inner.count, kMaxExpansions);
        total.depth = std::max(total.depth, inner.depth + 1);
        is_leftmost = may_be_empty_[symbols[at].index];
      }
    }
    return expansions_[rule] = total;
  }

 private:
  const FlatRules* grammar_;
  const Rules* rules_;
  std::vector<bool> may_be_empty_;
  std::vector<Expansion> expansions_;
};

void print_set(const CharSet& set, std::string& text) {
  text += " [";
  for (const Range range : set) {
    fmt::format_to(std::back_inserter(text), "\\U{:08X}", std::uint32_t{range.first});
    if (range.last != range.first) {
      fmt::format_to(std::back_inserter(text), "-\\U{:08X}", std::uint32_t{range.last});
    }
  }
  text += ']';
}

}  // namespace

FlatRules::FlatRules(const Rules& rules, Symbol root)
    : sets_(rules.sets()),
      alphabet_(sets_),
      root_(static_cast<std::uint32_t>(rules.rules().size())) {
  const auto has_chars = [&](Symbol symbol) { return !set(symbol).empty(); };
  const std::vector<bool> matches = derivable(rules.rules(), has_chars);
  const auto is_live = [&](Symbol symbol) {
    return symbol.kind == Symbol::Kind::rule ? matches[symbol.index] : has_chars(symbol);
  };
  const auto add = [&](const Choices& choices) {
    starts_.emplace_back();
    for (const Symbols& symbols : choices) {
      if (std::ranges::all_of(symbols, is_live)) {
        starts_.back().push_back(static_cast<std::uint32_t>(symbols_.size()));
        symbols_.insert(symbols_.end(), symbols.begin(), symbols.end());
        symbols_.emplace_back();
      }
    }
  };
  std::ranges::for_each(rules.rules(), add);
  add({{root}});
}

void FlatRules::check_recursion(const Rules& rules) const {
  RecursionCheck check(*this, rules);
  std::size_t count = 0;
  for (std::uint32_t rule = 0; rule < root_; ++rule) {
    count += check.expand(rule, 0).count;
    if (count >= kMaxExpansions) {
      throw InputError(
          fmt::format("it is too ambiguous: its rules begin in {} ways or more", kMaxExpansions));
    }
  }
}

std::string FlatRules::gbnf() const {
  std::string text;
  std::vector<std::uint32_t> rules = {root_};
  std::vector<bool> listed(starts_.size());
  for (std::size_t done = 0; done < rules.size(); ++done) {
    const std::uint32_t rule = rules[done];
    text += done == 0 ? "root ::=" : fmt::format("r{} ::=", rule);
    for (const std::uint32_t start : starts_[rule]) {
      text += start == starts_[rule].front() ? "" : " |";
      text += symbols_[start].kind == Symbol::Kind::end ? " \"\"" : "";
      for (std::size_t at = start; symbols_[at].kind != Symbol::Kind::end; ++at) {
        const Symbol symbol = symbols_[at];
        if (symbol.kind == Symbol::Kind::chars) {
          print_set(set(symbol), text);
          continue;
        }
        text += fmt::format(" r{}", symbol.index);
        rules.insert(rules.end(), listed[symbol.index] ? 0 : 1, symbol.index);
        listed[symbol.index] = true;
      }
    }
    text += '\n';
  }
  return text;
}

}  // namespace nextok::grammar
