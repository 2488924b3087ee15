#include "grammar/schema/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "grammar/automata/numbers.h"
#include "grammar/automata/regex.h"

namespace nextok::grammar {
namespace {

using LexerPtr = std::shared_ptr<const TextLexer>;

// What may follow a value in a container.
const ByteSet kAfterValue(",]} \n");

LexerPtr lexer_of(std::string_view pattern) {
  Budget budget;
  return std::make_shared<const TextLexer>(dfa_of_regex(pattern), Count(), Quoting::none, budget);
}

// In the order of Punctuation's members. White space is bounded, so that a model cannot stall in
// it.
std::array<LexerPtr, 5> punctuation_lexers(char open, char close) {
  constexpr std::string_view kGap = R"(( |\n[ \t]{0,24})?)";
  return {lexer_of(fmt::format(R"(\{}{}\{})", open, kGap, close)),
          lexer_of(fmt::format(R"(\{}{})", open, kGap)), lexer_of(fmt::format(",{}", kGap)),
          lexer_of(fmt::format(R"({}\{})", kGap, close)), lexer_of(": ?")};
}

// One way to write a number that has conditions. It has no exponent. Decimals of up to 15 digits
// are distinct doubles, so none rounds onto a bound.
struct NumberForm {
  DfaPtr dfa;
  std::size_t max_length;
};

std::array<NumberForm, 4> number_forms(std::string_view fraction) {
  return {{{dfa_of_regex(R"(\d+)"), 19},
           {dfa_of_regex(R"(-\d+)"), 20},
           {dfa_of_regex(fmt::format(R"(\d+\.{})", fraction)), 16},
           {dfa_of_regex(fmt::format(R"(-\d+\.{})", fraction)), 17}}};
}

}  // namespace

Builder::Builder(const Node& schema, SchemaOptions options, Program& program, Budget& budget)
    : sets_(schema, budget),
      options_(std::move(options)),
      program_(&program),
      budget_(&budget),
      first_(static_cast<NodeId>(program.nodes.size())) {
  static const auto brackets = punctuation_lexers('[', ']');
  static const auto braces = punctuation_lexers('{', '}');
  const auto add = [this](const std::array<LexerPtr, 5>& lexers) {
    const ByteSet starts = ~ByteSet(" \t\n");
    const auto node = [this](const LexerPtr& lexer, const ByteSet& follow) {
      return program_->add(Text{.lexer = lexer, .follow = follow, .is_wide = false});
    };
    return Punctuation{node(lexers[0], kAfterValue), node(lexers[1], starts),
                       node(lexers[2], starts), node(lexers[3], kAfterValue),
                       node(lexers[4], starts)};
  };
  brackets_ = add(brackets);
  braces_ = add(braces);
}

ValueSet Builder::wanted(SetId id) {
  ValueSet set = sets_.values(id);
  if (!options_.allows_all) {
    set.drop_incidental();
  }
  return set;
}

// The node is filled in later, so a schema may nest to any depth, or hold itself.
NodeId Builder::json(SetId id, bool is_compared) {
  const auto [found, is_new] = known_.try_emplace({id, is_compared});
  if (is_new) {
    found->second = program_->add(Choice{.is_disjoint = is_compared});
    pending_.push_back(found->first);
  }
  return found->second;
}

bool Builder::finish(NodeId root) {
  for (; !pending_.empty(); pending_.pop_front()) {
    const auto [id, is_compared] = pending_.front();
    define(known_.at(pending_.front()), alternatives(wanted(id), is_compared));
  }
  const bool has_text = prune(*program_, first_, root, *budget_);
  if (!has_text && has_witnesses_) {
    throw Unenforceable(
        "it is too complex: no object was found that breaks all its negated schemas");
  }
  check_supplies();
  return has_text;
}

// To count the values that are compared, those of each type are one choice.
template <class Shape, class Build>
void Builder::add_union(const std::vector<Shape>& shapes, bool is_compared,
                        std::vector<NodeId>& nodes, const Build& build) {
  constexpr std::size_t kMaxCompared = 64;
  Choice own = {.is_disjoint = is_compared && shapes.size() <= kMaxCompared};
  for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
    (is_compared ? own.nodes : nodes).push_back(build(*shape));
    own.is_disjoint =
        own.is_disjoint && std::none_of(shapes.begin(), shape, [&](const Shape& other) {
          return sets_.intersect(*shape, other).has_value();
        });
  }
  if (!own.nodes.empty()) {
    nodes.push_back(program_->add(std::move(own)));
  }
}

std::string Builder::spelling(const Node& value) const {
  std::string text = value.dump();
  for (const std::string& marker : options_.reserved) {
    // Unlike a letter, the sign that starts a marker is never part of an escape.
    const bool can_escape = marker.starts_with('<') || marker.starts_with('[');
    for (std::size_t at = text.find(marker); can_escape && at != std::string::npos;
         at = text.find(marker, at)) {
      text.replace(at, 1, escape_of(static_cast<char32_t>(marker[0])));
    }
  }
  return text;
}

// A value that is compared has one spelling, so equal values have equal texts.
std::vector<NodeId> Builder::alternatives(const ValueSet& set, bool is_compared) {
  budget_->spend(8 + set.constants.size());
  std::vector<NodeId> nodes;
  const ValueSet texts = {.strings = set.strings, .numbers = set.numbers};
  std::vector<std::string> constants;
  for (const Node* constant : set.constants) {
    if (is_compared && sets_.contains(texts, constant)) {
      continue;  // It would be counted twice.
    }
    if (constant->is_number()) {
      constants.push_back(decimal_of(*constant));
    }
    if (!constant->is_number() || !is_compared) {
      constants.push_back(spelling(*constant));
    }
  }
  if (!constants.empty()) {
    nodes.push_back(words(std::move(constants)));
  }
  add_union(set.strings, is_compared, nodes, [&](const TextSet& each) {
    return text(each, is_compared ? Quoting::json : Quoting::loose_json,
                {.follow = kAfterValue, .is_compared = is_compared});
  });
  add_union(set.numbers, is_compared, nodes, [&](const TextSet& each) {
    return program_->add(Choice{numbers(each, is_compared), true});
  });
  add_union(set.arrays, is_compared, nodes,
            [&](const ArrayShape& each) { return array(each, is_compared); });
  const auto value = [&](const std::string* /*key*/, SetId id) { return json(id, is_compared); };
  add_union(set.objects, is_compared, nodes,
            [&](const ObjectShape& each) { return choice(objects(each, {.value = value})); });
  return nodes;
}

NodeId Builder::words(std::vector<std::string> texts) {
  sort_unique(texts);
  Words node;
  for (std::string& text : texts) {
    budget_->spend(2 + text.size() / 8);
    node.words.push_back({std::move(text)});
  }
  return program_->add(std::move(node));
}

NodeId Builder::text(const TextSet& set, Quoting quoting, Text traits) {
  budget_->spend(4);
  traits.lexer = lexer(set, quoting);
  return program_->add(std::move(traits));
}

LexerPtr Builder::lexer(const TextSet& set, Quoting quoting) {
  LexerPtr& known = lexers_[{set.dfa, set.length, set.usual, quoting}];
  const auto make = [&](const DfaPtr& dfa) {
    const bool is_strict = quoting == Quoting::loose_json && dfa != Dfa::any_text();
    return std::make_shared<const TextLexer>(dfa, set.length, is_strict ? Quoting::json : quoting,
                                             *budget_);
  };
  if (!known && set.usual && !options_.allows_all) {
    try {
      known = make(set.is_whole_format ? set.usual : intersection(set.dfa, set.usual, *budget_));
    } catch (const Unenforceable&) {
      known = nullptr;  // The other forms are valid too.
    }
  }
  if (!known || known->is_empty()) {
    known = make(set.dfa);
  }
  return known;
}

std::vector<NodeId> Builder::numbers(const TextSet& set, bool is_compared) {
  const auto [found, is_new] = numbers_.try_emplace({set.dfa, is_compared});
  std::vector<NodeId>& nodes = found->second;
  const auto add = [&](const LexerPtr& lexer) {
    if (!lexer->is_empty()) {
      nodes.push_back(
          program_->add(Text{.lexer = lexer, .follow = kAfterValue, .is_compared = is_compared}));
    }
  };
  if (!is_new) {
    return nodes;
  }
  static const LexerPtr integer = lexer_of(R"(0|-?[1-9]\d{0,18})");
  static const LexerPtr number = lexer_of(R"(-?(0|[1-9]\d{0,18})(\.\d{1,20})?([eE][+-]?\d{1,2})?)");
  if (set.dfa == any_integer() || (set.dfa == any_number() && !is_compared)) {
    add(set.dfa == any_integer() ? integer : number);
    return nodes;
  }
  static const auto plain_forms = number_forms(R"(\d+)");
  static const auto compared_forms = number_forms(R"(\d*[1-9])");
  // An integer is written with no point, since many parsers would refuse 2.0 for one.
  const bool is_integer = difference(set.dfa, any_integer(), *budget_)->is_empty();
  DfaPtr shortest;
  for (const NumberForm& form :
       std::span(is_compared ? compared_forms : plain_forms).first(is_integer ? 2 : 4)) {
    const DfaPtr dfa = intersection(set.dfa, form.dfa, *budget_);
    add(lexer({dfa, {0, form.max_length}}, Quoting::none));
    shortest = shortest || dfa->is_empty() ? shortest : dfa;
  }
  if (nodes.empty() && shortest) {  // A bound needs more digits.
    add(lexer({shortest, {0, shortest->distance(Dfa::kStart) + 1}}, Quoting::none));
  }
  return nodes;
}

}  // namespace nextok::grammar
