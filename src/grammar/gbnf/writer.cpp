#include "grammar/gbnf/writer.h"

#include <deque>
#include <functional>
#include <map>
#include <tuple>

#include "grammar/gbnf/flat_rules.h"

namespace nextok::grammar {
namespace {

// Each node is an automaton, and each of its states becomes a rule.
class GbnfWriter {
 public:
  explicit GbnfWriter(const Program& program) : program_(&program) {}

  std::string write() {
    const Symbol root = symbol_of(program_->roots[0].node);
    for (; !pending_.empty(); pending_.pop_front()) {
      rules_.define(pending_.front().first, pending_.front().second());
    }
    return std::string(has_differences_ ? "# These rules do not say that keys or items differ.\n"
                                        : "") +
           FlatRules(rules_, root).gbnf();
  }

 private:
  using State = std::tuple<NodeId, std::size_t, std::size_t>;

  // The rule for a state. Its choices are made later, so that no chain of states recurs.
  Symbol rule(const State& state, std::function<Choices()> make) {
    const auto [found, is_new] = known_.try_emplace(state);
    if (is_new) {
      pending_.emplace_back(found->second = rules_.declare(), std::move(make));
    }
    return found->second;
  }

  Symbol symbol_of(NodeId node) {
    return rule({node, SIZE_MAX, 0}, [this, node] {
      return std::visit([&](const auto& own) { return choices_of(node, own); },
                        program_->nodes[node]);
    });
  }

  Choices choices_of(NodeId /*node*/, const Choice& choice) {
    Choices choices;
    for (const NodeId each : choice.nodes) {
      choices.push_back({symbol_of(each)});
    }
    return choices;
  }

  Choices choices_of(NodeId /*node*/, const Words& words) {
    std::vector<std::string> texts;
    texts.reserve(words.words.size());
    for (const Words::Word& word : words.words) {
      texts.push_back(word.text);
    }
    return {{rules_.one_of(texts)}};
  }

  Choices choices_of(NodeId node, const Text& text) {
    const TextLexer& lexer = *text.lexer;
    const Symbol inside =
        lexer.quoting() == Quoting::loose_json
            ? rules_.repeat(loose_char(), lexer.length())
            : chars_from(first_with_lexer_.try_emplace(&lexer, node).first->second, {Dfa::kStart});
    return {lexer.quoting() == Quoting::none
                ? Symbols{inside}
                : Symbols{rules_.chars('"'), inside, rules_.chars('"')}};
  }

  Choices choices_of(NodeId node, const Array& array) {
    has_differences_ = has_differences_ || array.is_unique;
    return {{items_from(node, 0, 0)}};
  }

  Choices choices_of(NodeId node, const Object& object) {
    has_differences_ = has_differences_ || object.named < object.slots.size();
    return {{members_from(node, 0, 0)}};
  }

  Symbol chars_from(NodeId node, const LexState& state) {
    return rule({node, state.state, state.length}, [this, node, state] {
      const TextLexer& lexer = *program_->get<Text>(node).lexer;
      std::map<LexState, CharSet> edges;
      for (std::uint32_t index = 0; index < lexer.alphabet().size(); ++index) {
        if (LexState next = state; lexer.step_char(next, lexer.alphabet().range(index).first)) {
          edges[next].push_back(lexer.alphabet().range(index));
        }
      }
      Choices choices(lexer.may_end(state) ? 1 : 0);
      for (const auto& [next, set] : edges) {
        choices.push_back(
            {lexer.quoting() == Quoting::none ? rules_.chars(set) : json_char(normalised(set)),
             chars_from(node, next)});
      }
      return choices;
    });
  }

  Symbol json_char(const CharSet& set) {
    const CharSet escaped = escaped_chars();
    std::vector<std::string> escapes;
    for (const Range range : without(set, complement(escaped))) {
      for (char32_t each = range.first; each <= range.last; ++each) {
        escapes.push_back(escape_of(each));
      }
    }
    return rules_.choice({{rules_.chars(without(set, escaped))}, {rules_.one_of(escapes)}});
  }

  Symbol loose_char() {
    const auto either_case = [&](char32_t first, char32_t last, CharSet more = {}) {
      more.insert(more.end(), {{first, last}, {first - 0x20, last - 0x20}});
      return rules_.chars(more);
    };
    const Symbol hex = either_case('a', 'f', {{'0', '9'}});
    const Symbol d = either_case('d', 'd');
    const Symbol code =
        rules_.choice({{either_case('a', 'c', {{'0', '9'}, {'e', 'f'}, {'E', 'F'}}), hex, hex, hex},
                       {d, rules_.chars('0', '7'), hex, hex},
                       {d, either_case('a', 'b', {{'8', '9'}}), hex, hex, rules_.text("\\u"), d,
                        either_case('c', 'f'), hex, hex}});
    return rules_.choice(
        {{rules_.chars(complement(escaped_chars()))},
         {rules_.chars('\\'), rules_.one_of({"\"", "\\", "/", "b", "f", "n", "r", "t"})},
         {rules_.text("\\u"), code}});
  }

  // Counts stop where the bounds no longer tell them apart.
  static std::size_t one_more(std::size_t count, Count bounds) {
    return bounds.max ? count + 1 : std::min(count + 1, std::max<std::size_t>(bounds.min, 1));
  }

  Symbol items_from(NodeId node, std::size_t position, std::size_t count) {
    return rule({node, position, count}, [=, this] {
      const auto& array = program_->get<Array>(node);
      const Punctuation& marks = array.punctuation;
      Choices choices;
      if (array.positions[position].may_end && count >= array.count.min) {
        choices.push_back({symbol_of(count == 0 ? marks.empty : marks.close)});
      }
      for (const Move move : array.positions[position].moves) {
        if (count < array.count.limit()) {
          choices.push_back({symbol_of(count == 0 ? marks.open : marks.separator),
                             symbol_of(move.value),
                             items_from(node, move.target, one_more(count, array.count))});
        }
      }
      return choices;
    });
  }

  Symbol members_from(NodeId node, std::size_t index, std::size_t count) {
    return rule({node, index, count}, [=, this] {
      const auto& object = program_->get<Object>(node);
      const Punctuation& marks = object.punctuation;
      if (index == object.slots.size()) {
        return Choices(count >= object.count.min ? 1 : 0,
                       {symbol_of(count == 0 ? marks.empty : marks.close)});
      }
      const Object::Slot& slot = object.slots[index];
      const bool is_named = slot.keys == kNone;
      Choices choices(slot.is_required ? 0 : 1, {members_from(node, index + 1, count)});
      if (count < object.count.limit()) {
        choices.push_back(
            {symbol_of(count == 0 ? marks.open : marks.separator),
             is_named ? rules_.text(program_->get<Words>(object.named_keys).words[slot.word].text)
                      : symbol_of(slot.keys),
             symbol_of(marks.colon), symbol_of(slot.value),
             members_from(node, is_named || slot.is_required ? index + 1 : index,
                          one_more(count, object.count))});
      }
      return choices;
    });
  }

  const Program* program_;
  Rules rules_;
  std::map<State, Symbol> known_;
  std::map<const TextLexer*, NodeId> first_with_lexer_;
  std::deque<std::pair<Symbol, std::function<Choices()>>> pending_;
  bool has_differences_ = false;
};

}  // namespace

std::string write_gbnf(const Program& program) {
  return program.gbnf ? program.gbnf->rules().gbnf() : GbnfWriter(program).write();
}

}  // namespace nextok::grammar
