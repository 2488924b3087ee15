#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "grammar/matcher/parser_states.h"
#include "grammar/schema/json_rules.h"
#include "grammar/syntax/regex.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxStringStates = 8192;
constexpr std::size_t kMaxStringSteps = 1'500'000;

CharSet must_be_escaped() { return {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}}; }

// Any character. A \u escape must name a whole character, so surrogates come only in pairs.
Symbol any_json_char(Rules& rules) {
  const auto either_case = [&](char32_t first, char32_t last, CharSet more = {}) {
    more.insert(more.end(), {{first, last}, {first - 0x20, last - 0x20}});
    return rules.chars(more);
  };
  const Symbol hex = either_case('a', 'f', {{'0', '9'}});
  const Symbol d = either_case('d', 'd');
  const Symbol code =
      rules.choice({{either_case('a', 'c', {{'0', '9'}, {'e', 'f'}, {'E', 'F'}}), hex, hex, hex},
                    {d, rules.chars('0', '7'), hex, hex},
                    {d, either_case('a', 'b', {{'8', '9'}}), hex, hex, rules.text("\\u"), d,
                     either_case('c', 'f'), hex, hex}});
  const Symbol escape = rules.choice(
      {{rules.one_of({"\"", "\\", "/", "b", "f", "n", "r", "t"})}, {rules.chars('u'), code}});
  return rules.choice({{rules.chars(complement(must_be_escaped()))}, {rules.chars('\\'), escape}});
}

// A character of a set, escaped only where it must be.
Symbol json_char_of(Rules& rules, const CharSet& set) {
  constexpr std::u32string_view kShort = U"\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  std::vector<std::string> escapes;
  for (const Range range : without(set, complement(must_be_escaped()))) {
    for (char32_t each = range.first; each <= range.last; ++each) {
      const std::size_t at = kShort.find(each);
      escapes.push_back(at < kShort.size() ? std::string{'\\', kLetters[at]}
                                           : fmt::format("\\u{:04x}", std::uint32_t{each}));
    }
  }
  const Symbol plain = rules.chars(without(set, must_be_escaped()));
  return escapes.empty() ? plain : rules.choice({{plain}, {rules.one_of(escapes)}});
}

Symbol raw_char_of(Rules& rules, const CharSet& set) { return rules.chars(without(set, {{0, 0}})); }

Symbol enquoted(Rules& rules, Quoting quoting, Symbol text) {
  return quoting == Quoting::none ? text
                                  : rules.choice({{rules.chars('"'), text, rules.chars('"')}});
}

// The deterministic automaton of the texts that meet several conditions and have a given length.
class Intersection {
 public:
  struct Node {
    bool is_accepting = false;
    std::map<std::size_t, CharSet> edges;
  };

  Intersection(const CompiledGrammar& grammar, std::vector<Condition> conditions, Count length)
      : grammar_(&grammar), conditions_(std::move(conditions)), length_(length), parser_(grammar) {
    parser_.set_budget(kMaxStringSteps);
  }

  // The first node is the start. Throws InputError if there are too many.
  std::vector<Node> explore() {
    Key start;
    for (std::size_t root = 0; root < conditions_.size(); ++root) {
      start.first.push_back(parser_.start(root));
    }
    intern(start);
    std::vector<Node> nodes;
    while (nodes.size() < keys_.size()) {
      nodes.push_back(node_of(*keys_[nodes.size()]));
    }
    return nodes;
  }

  [[nodiscard]] std::size_t spent() const { return steps_ + parser_.spent(); }

 private:
  // The parser's state for each condition, and the length so far.
  using Key = std::pair<std::vector<ParserStates::State>, std::size_t>;

  std::size_t intern(const Key& key) {
    const auto [found, is_new] = ids_.try_emplace(key, keys_.size());
    keys_.insert(keys_.end(), is_new ? 1 : 0, &found->first);
    return found->second;
  }

  Node node_of(const Key& key) {
    const std::vector<char32_t>& class_starts = grammar_->class_starts();
    steps_ += class_starts.size() * conditions_.size();
    if (keys_.size() > kMaxStringStates || steps_ > kMaxStringSteps) {
      throw InputError("it is too complex");
    }
    Node node = {.is_accepting = key.second >= length_.min};
    for (std::size_t root = 0; root < conditions_.size(); ++root) {
      node.is_accepting &= parser_.is_accepting(key.first[root]) != conditions_[root].is_negated;
    }
    Key next = {key.first, length_.max ? key.second + 1 : std::min(key.second + 1, length_.min)};
    for (std::size_t index = 0; index + 1 < class_starts.size() && key.second != length_.max;
         ++index) {
      bool is_alive = true;
      for (std::size_t root = 0; root < conditions_.size() && is_alive; ++root) {
        next.first[root] = parser_.step(key.first[root], class_starts[index]);
        is_alive = conditions_[root].is_negated || next.first[root] != ParserStates::kDead;
      }
      if (is_alive) {
        node.edges[intern(next)].push_back({class_starts[index], class_starts[index + 1] - 1});
      }
    }
    return node;
  }

  const CompiledGrammar* grammar_;
  std::vector<Condition> conditions_;
  Count length_;
  ParserStates parser_;
  std::map<Key, std::size_t> ids_;
  std::vector<const Key*> keys_;
  std::size_t steps_ = 0;
};

// Whether no path from the start is longer than `max`. It visits the nodes in topological order.
bool is_within(const std::vector<Intersection::Node>& nodes, std::size_t max) {
  std::vector<std::size_t> waiting(nodes.size());
  for (const Intersection::Node& node : nodes) {
    for (const auto& edge : node.edges) {
      ++waiting[edge.first];
    }
  }
  std::vector<std::size_t> longest(nodes.size());
  std::vector<std::size_t> ready(waiting[0] == 0 ? 1 : 0, 0);
  for (std::size_t done = 0; done < ready.size(); ++done) {
    for (const auto& edge : nodes[ready[done]].edges) {
      longest[edge.first] = std::max(longest[edge.first], longest[ready[done]] + 1);
      ready.insert(ready.end(), --waiting[edge.first] == 0 ? 1 : 0, edge.first);
    }
  }
  return ready.size() == nodes.size() && std::ranges::max(longest) <= max;
}

Symbol write_automaton(Rules& rules, Quoting quoting,
                       const std::vector<Intersection::Node>& nodes) {
  Symbols symbols(nodes.size());
  std::ranges::generate(symbols, [&] { return rules.declare(); });
  const auto char_of = quoting == Quoting::none ? raw_char_of : json_char_of;
  std::map<CharSet, Symbol> char_rules;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Choices choices(nodes[index].is_accepting ? 1 : 0);
    for (const auto& [target, set] : nodes[index].edges) {
      if (!char_rules.contains(set)) {
        char_rules[set] = char_of(rules, normalised(set));
      }
      choices.push_back({char_rules[set], symbols[target]});
    }
    rules.define(symbols[index], std::move(choices));
  }
  return enquoted(rules, quoting, symbols[0]);
}

std::map<std::string_view, std::string> format_patterns() {
  const std::string leap_year =
      R"(\d\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
  const std::string date = R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|)"
                           R"((0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|()" +
                           leap_year + ")-02-29)";
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = clock + R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])" + clock + ")";
  const std::string hours = R"(T(\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S))";
  const std::string days = R"((\d{1,4}Y(\d{1,4}M(\d{1,6}D)?)?|\d{1,4}M(\d{1,6}D)?|\d{1,6}D))";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string label = "[a-zA-Z0-9](-?[a-zA-Z0-9]){0,24}";
  const std::string domain = "(" + label + R"(\.){1,3}[a-z]{2,12})";
  const std::string in_path = R"(([\w.~!$&'()*+,;=:@/-]|%[0-9A-F]{2}){0,200})";
  std::map<std::string_view, std::string> patterns = {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", "P(" + days + "(" + hours + ")?|" + hours + R"(|\d{1,4}W))"},
      {"uuid", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"ipv6", "[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}"},
      {"hostname", "(" + label + R"(\.){0,3})" + label},
      {"email", R"(\w([.+-]?\w){0,30}@)" + domain},
      {"uri", "https?://" + domain + R"((:[1-9]\d{1,3})?(/)" + in_path + R"()?(\?)" + in_path +
                  ")?(#" + in_path + ")?"}};
  for (auto& entry : patterns) {
    entry.second = "^" + entry.second + "$";
  }
  return patterns;
}

}  // namespace

Symbol any_string(Rules& rules, Quoting quoting, Count length) {
  const Symbol each =
      quoting == Quoting::none ? raw_char_of(rules, complement({})) : any_json_char(rules);
  return enquoted(rules, quoting, rules.repeat(each, length));
}

std::optional<Symbol> matching_string(Rules& rules, Quoting quoting,
                                      const std::vector<std::string_view>& patterns, Count length,
                                      std::string& why_not) {
  std::optional<CompiledGrammar> grammar;
  std::optional<Intersection> intersection;
  std::vector<Intersection::Node> nodes;
  std::size_t spent = 0;
  Rules scratch;
  try {
    std::vector<Condition> conditions;
    Symbols roots;
    for (const std::string_view pattern : patterns) {
      for (const Condition& condition : read_regex(pattern, scratch)) {
        conditions.push_back(condition);
        roots.push_back(condition.symbol);
      }
    }
    grammar.emplace(scratch, roots);
    nodes = intersection.emplace(*grammar, conditions, Count{length.min}).explore();
    // Counting up to a length multiplies the states, so it is left out where no text is that long.
    if (length.max && !is_within(nodes, *length.max)) {
      nodes.clear();
      spent = intersection->spent();
      nodes = intersection.emplace(*grammar, conditions, length).explore();
    }
  } catch (const InputError& error) {
    why_not = grammar ? "it is too complex" : error.what();
  }
  rules.spend(spent + scratch.spent() + scratch.size() +
              (intersection ? intersection->spent() : 0));
  return nodes.empty() ? std::nullopt : std::optional(write_automaton(rules, quoting, nodes));
}

std::string_view pattern_of_format(std::string_view format) {
  static const std::map<std::string_view, std::string> patterns = format_patterns();
  const auto found = patterns.find(format);
  return found == patterns.end() ? std::string_view() : found->second;
}

}  // namespace nextok::grammar
