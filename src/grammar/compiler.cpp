#include "grammar/compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "grammar/matcher/constraint.h"
#include "grammar/matcher/parser_states.h"
#include "grammar/syntax/gbnf.h"
#include "nextok/error.h"
#include "nextok/grammar.h"

namespace nextok {
namespace grammar {
namespace {

constexpr std::size_t kMaxSchemaWarnings = 64;

[[noreturn]] void fail_in(std::string_view field, std::string_view cause) {
  throw InputError(field, fmt::format("{}: {}", field, cause));
}

// Gives the field to any InputError of the call, and starts its message with it.
template <class Call>
auto in_field(std::string_view field, const Call& call) {
  try {
    return call();
  } catch (const InputError& error) {
    fail_in(field, error.what());
  }
}

}  // namespace

std::uint32_t Compiler::add_gbnf(const std::string& field, std::string_view text) {
  return add_root(field, in_field(field, [&] { return read_gbnf(text, rules_); }));
}

std::uint32_t Compiler::add_schema(const std::string& field, Unenforced unenforced,
                                   const std::function<SchemaRules(Rules&)>& write) {
  const SchemaRules written = in_field(field, [&] { return write(rules_); });
  if (!written.unenforced.empty() && unenforced == Unenforced::breaks_strict) {
    fail_in(field, fmt::format("strict is on, and {}", fmt::join(written.unenforced, "; ")));
  }
  if (!written.unenforced.empty() && unenforced == Unenforced::needs_consent) {
    fail_in(field, fmt::format("{}. An answer could break the schema; to accept that, give "
                               "allow_unenforced (--allow-unenforced)",
                               fmt::join(written.unenforced, "; ")));
  }
  for (const std::string& sentence : written.unenforced) {
    if (warnings_.size() < kMaxSchemaWarnings) {
      warnings_.push_back(fmt::format("{}: {}", field, sentence));
    } else if (warnings_.size() == kMaxSchemaWarnings) {
      warnings_.emplace_back("more schemas have keywords that are not enforced");
    }
  }
  return add_root(field, written.root);
}

std::uint32_t Compiler::add_root(const std::string& field, Symbol root) {
  roots_.push_back(root);
  fields_.push_back(field);
  return static_cast<std::uint32_t>(roots_.size() - 1);
}

std::shared_ptr<const CompiledGrammar> Compiler::finish() const {
  auto compiled = std::make_shared<const CompiledGrammar>(rules_, roots_, fields_);
  in_field(fields_.at(0), [&] { compiled->check_recursion(rules_); });
  // A root that is too ambiguous to start is refused now, and not at the first pick.
  ParserStates parser(*compiled);
  parser.set_budget(kMaxWorkPerPick);
  for (std::size_t root = 0; root < roots_.size(); ++root) {
    if (!compiled->matches_any(root)) {
      fail_in(fields_[root], "no text can meet it");
    }
    in_field(fields_[root], [&] { parser.start(root); });
  }
  return compiled;
}

}  // namespace grammar

Grammar::Grammar(const grammar::Compiler& compiler)
    : compiled_(compiler.finish()), warnings_(compiler.warnings()) {}

Grammar Grammar::from_gbnf(std::string_view text) {
  grammar::Compiler compiler;
  compiler.add_gbnf("grammar", text);
  return Grammar(compiler);
}

Grammar Grammar::from_json_schema(std::string_view schema, bool strict) {
  using enum grammar::Unenforced;
  grammar::Compiler compiler;
  compiler.add_schema("json_schema", strict ? breaks_strict : warns, [&](grammar::Rules& rules) {
    return grammar::write_schema(json::parse_ordered(schema), /*only_objects=*/false, rules);
  });
  return Grammar(compiler);
}

std::string Grammar::gbnf() const { return compiled_->gbnf(0); }

const std::shared_ptr<const grammar::CompiledGrammar>& compiled_of(const Grammar& given) {
  return given.compiled_;
}

}  // namespace nextok
