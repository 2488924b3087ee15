// Where few tokens fit, as in a key, the parser itself walks the token trie. For a wide terminal,
// such as a string, a cached scan has the tokens that stay inside it, and the parser checks only
// those that leave it.

#include "grammar/matcher/parser_masks.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace nextok::grammar {
namespace {

using Items = std::vector<Parser::Item>;

class MaskMaker {
 public:
  MaskMaker(Parser& parser, const TokenTables& tables, std::span<std::uint32_t> mask)
      : parser_(&parser), tables_(&tables), mask_(mask) {}

  void run(Parser::State state) {
    Items narrow;
    std::vector<std::pair<std::shared_ptr<const Scan>, Items>> groups;
    const std::span<const Parser::Item> all = parser_->items(parser_->expand(state));
    for (const Parser::Item& item : Items(all.begin(), all.end())) {
      const auto* text = std::get_if<Text>(&parser_->program().nodes[item.terminal.node]);
      if (text == nullptr || !text->is_wide) {
        narrow.push_back(item);
        continue;
      }
      auto scan = tables_->scan(parser_->values().lexer(*text), item.terminal.state, *text,
                                parser_->values().allowance());
      auto group = std::ranges::find(groups, scan, [](const auto& each) { return each.first; });
      if (group == groups.end()) {
        group = groups.emplace(group, std::move(scan), Items());
      }
      group->second.push_back(item);
    }
    for (const auto& [scan, items] : groups) {
      parser_->values().allowance().spend(mask_.size() / 256);
      allow_inside(*scan, items);
      const bool is_compared = parser_->program().get<Text>(items[0].terminal.node).is_compared;
      if (scan->exits.root().children != 0) {
        walk(scan->exits, scan->exits.root(),
             is_compared ? parser_->select(items) : parser_->finish(items));
      }
    }
    if (!narrow.empty()) {
      walk(tables_->trie(), tables_->trie().root(), parser_->select(narrow));
    }
  }

 private:
  void walk(const TokenTrie& trie, const TokenTrie::Node& node, Parser::State state) {
    const std::span<const TokenTrie::Node> children = trie.children(node);
    const auto has_child_in = [&](const ByteSet& bytes) {
      return bytes != ByteSet() && std::ranges::any_of(children, [&](const auto& child) {
               return bytes.contains(child.byte);
             });
    };
    if (has_child_in(parser_->follow_bytes(state))) {
      state = parser_->expand(state);
    }
    state.is_expanded = true;  // If it is not, no child needs that.
    const ByteSet bytes = parser_->next_bytes(state);
    const Parser::Mark mark = parser_->mark();
    for (const TokenTrie::Node& child : children) {
      if (!bytes.contains(child.byte)) {
        continue;
      }
      if (const Parser::State next = parser_->step(state, child.byte); !next.items.empty()) {
        allow(trie.tokens_at(child), mask_);
        if (child.children != 0) {
          walk(trie, child, next);
        }
      }
      parser_->truncate(mark);
    }
  }

  // A scan knows nothing of the texts that a terminal must differ from. A token is left out if it
  // could only lead to one of those, for each of the items.
  void allow_inside(const Scan& scan, const Items& items) {
    std::vector<Values::Terminal> terminals;
    for (const Parser::Item& item : items) {
      terminals.push_back(item.terminal);
    }
    std::vector<Token> dead;
    if (std::ranges::all_of(terminals, &Values::Terminal::has_lists)) {
      find_dead(tables_->trie().root(), terminals, dead);
    }
    std::erase_if(dead,
                  [&](Token token) { return allows(mask_, static_cast<std::size_t>(token)); });
    std::ranges::transform(scan.inside, mask_, mask_.begin(), std::bit_or());
    for (const Token token : dead) {
      forbid(token, mask_);
    }
  }

  void find_dead(const TokenTrie::Node& node, const std::vector<Values::Terminal>& terminals,
                 std::vector<Token>& dead) {
    Values& values = parser_->values();
    const ByteSet bytes = values.listed_bytes(terminals[0]);
    std::vector<Values::Terminal> alive;
    for (const TokenTrie::Node& child : tables_->trie().children(node)) {
      if (!bytes.contains(child.byte)) {
        continue;
      }
      values.allowance().spend(terminals.size());
      alive.clear();
      for (Values::Terminal terminal : terminals) {
        if (values.step(terminal, child.byte)) {
          alive.push_back(terminal);
        }
      }
      if (alive.empty()) {
        const std::span<const Token> tokens = tables_->trie().tokens_from(child);
        dead.insert(dead.end(), tokens.begin(), tokens.end());
      } else if (child.children != 0 && std::ranges::all_of(alive, &Values::Terminal::has_lists)) {
        find_dead(child, alive, dead);
      }
    }
  }

  Parser* parser_;
  const TokenTables* tables_;
  std::span<std::uint32_t> mask_;
};

}  // namespace

void allow_tokens(Parser& parser, Parser::State state, const TokenTables& tables,
                  std::span<std::uint32_t> mask) {
  const Parser::Mark mark = parser.mark();
  MaskMaker(parser, tables, mask).run(state);
  parser.truncate(mark);
}

}  // namespace nextok::grammar
