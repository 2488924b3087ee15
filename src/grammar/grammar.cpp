#include "nextok/grammar.h"

#include <mutex>

#include "grammar/compiler.h"
#include "grammar/gbnf/writer.h"
#include "grammar/parser/parser.h"
#include "nextok/json/options.h"

namespace nextok {

Grammar::Grammar(grammar::Compiler& compiler)
    : program_(compiler.finish()), warnings_(compiler.warnings()) {}

Grammar Grammar::from_gbnf(std::string_view text) {
  grammar::Compiler compiler;
  compiler.add_gbnf("grammar", text);
  return Grammar(compiler);
}

Grammar Grammar::from_json_schema(std::string_view schema, bool strict, bool open_objects) {
  using enum grammar::Unenforced;
  const grammar::Node tree = json::to_tree(JsonValue::parse(schema, "json_schema"));
  grammar::Compiler compiler;
  compiler.add_schema("json_schema", tree, {.any_order = open_objects, .allows_all = open_objects},
                      strict ? breaks_strict : warns);
  return Grammar(compiler);
}

Grammar Grammar::from_regex(std::string_view pattern) {
  grammar::Compiler compiler;
  compiler.add_regex("regex", pattern);
  return Grammar(compiler);
}

Grammar Grammar::from_choices(std::span<const std::string> texts) {
  grammar::Compiler compiler;
  compiler.add_choices("choices", texts);
  return Grammar(compiler);
}

bool Grammar::accepts(std::string_view text) const {
  const auto gbnf = program_->gbnf ? program_->gbnf->lexer() : nullptr;
  std::unique_lock<std::mutex> lock;
  if (gbnf) {
    lock = std::unique_lock(gbnf->mutex());
    gbnf->states().allowance() = {};
  }
  grammar::Parser parser(*program_, gbnf.get());
  grammar::Parser::State state = parser.start(0);
  for (const char byte : text) {
    parser.values().allowance().earn();
    if (gbnf) {
      gbnf->states().allowance().earn();
    }
    grammar::Parser::Mark mark = parser.mark();
    state = parser.compact(mark, parser.step(state, byte));
    if (state.items.empty()) {
      return false;
    }
    if (parser.should_collect()) {
      const grammar::Parser::Root root = {&state, &mark};
      parser.collect({&root, 1});
    }
  }
  return parser.expand(state).is_accepting;
}

std::string Grammar::gbnf() const { return grammar::write_gbnf(*program_); }

const std::shared_ptr<const grammar::Program>& program_of(const Grammar& given) {
  return given.program_;
}

}  // namespace nextok
