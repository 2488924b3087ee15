#include "grammar/rules/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kDeepestDescent = 2048;
constexpr std::size_t kMostDescents = 10'000'000;

// Which rules have a choice made only of such rules and of the sets that `passes` accepts.
template <class Passes>
std::vector<bool> derivable(const std::vector<Choices>& rules, const Passes& passes) {
  std::vector<std::pair<std::uint32_t, std::size_t>> waiting;  // A choice's rule, and its doubts.
  std::vector<std::vector<std::size_t>> uses(rules.size());
  std::vector<std::uint32_t> proven;
  for (std::uint32_t rule = 0; rule < rules.size(); ++rule) {
    for (const Symbols& symbols : rules[rule]) {
      std::size_t doubts = 0;
      for (const Symbol symbol : symbols) {
        if (symbol.kind == Symbol::Kind::rule) {
          uses[symbol.index].push_back(waiting.size());
        }
        doubts += symbol.kind == Symbol::Kind::rule || !passes(symbol) ? 1U : 0U;
      }
      waiting.emplace_back(rule, doubts);
      proven.insert(proven.end(), doubts == 0 ? 1 : 0, rule);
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

// Follows the rules that can come first in a rule, as llama.cpp does by recursion and with no memo.
class Descent {
 public:
  Descent(const Program& program, const Rules& rules)
      : program_(&program),
        rules_(&rules),
        may_be_empty_(derivable(rules.rules(), [](Symbol /*symbol*/) { return false; })),
        reach_(may_be_empty_.size()) {}

  struct Reach {
    std::size_t ways = 0;  // 0 until it is known.
    std::size_t depth = 0;
    bool is_open = false;
  };

  Reach from(std::uint32_t rule, std::size_t above) {
    if (reach_[rule].is_open) {
      const std::string name = rules_->name_of(rule);
      throw InputError(name.empty()
                           ? "it repeats something that may be empty, or recurs on the left"
                           : fmt::format("the rule {} is left-recursive", name));
    }
    if (above + reach_[rule].depth > kDeepestDescent) {
      throw InputError(fmt::format("more than {} rules each begin with the next", kDeepestDescent));
    }
    if (reach_[rule].ways != 0) {
      return reach_[rule];
    }
    reach_[rule].is_open = true;
    Reach reach = {.ways = 1};
    const Symbols& symbols = program_->symbols();
    for (std::uint32_t at : program_->starts(rule)) {
      for (bool leads = true; leads && symbols[at].kind == Symbol::Kind::rule; ++at) {
        const Reach inner = from(symbols[at].index, above + 1);
        reach.ways = std::min(reach.ways + inner.ways, kMostDescents);
        reach.depth = std::max(reach.depth, inner.depth + 1);
        leads = may_be_empty_[symbols[at].index];
      }
    }
    return reach_[rule] = reach;
  }

 private:
  const Program* program_;
  const Rules* rules_;
  std::vector<bool> may_be_empty_;
  std::vector<Reach> reach_;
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

Program::Program(const Rules& rules, const Symbols& roots)
    : sets_(rules.sets()), first_root_(static_cast<std::uint32_t>(rules.rules().size())) {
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
  for (const Symbol symbol : roots) {
    add({{symbol}});
  }
  std::set<char32_t> borders = {0};
  for (const CharSet& each : sets_) {
    for (const Range range : each) {
      borders.insert({range.first, range.last + 1});
    }
  }
  borders_.assign(borders.begin(), borders.end());
}

void Program::check_descent(const Rules& rules) const {
  Descent descent(*this, rules);
  std::size_t ways = 0;
  for (std::uint32_t rule = 0; rule < first_root_; ++rule) {
    ways += descent.from(rule, 0).ways;
    if (ways >= kMostDescents) {
      throw InputError(
          fmt::format("it is too ambiguous: its rules begin in {} ways or more", kMostDescents));
    }
  }
}

std::string Program::gbnf(std::size_t part) const {
  std::string text;
  std::vector<std::uint32_t> rules = {root(part)};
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
