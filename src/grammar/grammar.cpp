#include "nextok/grammar.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "grammar/builder.h"
#include "grammar/matcher/constraint.h"
#include "grammar/matcher/readings.h"
#include "grammar/schema/schema.h"
#include "grammar/syntax/gbnf.h"
#include "nextok/error.h"

namespace nextok {
namespace grammar {
namespace {

constexpr std::size_t kMostSchemaWarnings = 64;

template <class Call>
auto naming(std::string_view name, const Call& call) {
  try {
    return call();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace

std::size_t Builder::add_gbnf(const std::string& name, std::string_view text) {
  roots_.push_back(naming(name, [&] { return read_gbnf(text, rules_); }));
  names_.push_back(name);
  return roots_.size() - 1;
}

std::size_t Builder::add_schema(const std::string& name, const json::OrderedJson& schema,
                                SchemaOptions options) {
  const WrittenSchema written =
      naming(name, [&] { return write_schema(schema, options.only_objects, rules_); });
  return add_written(name, written, options.unenforced);
}

std::size_t Builder::add_xml_arguments(const std::string& name, const json::OrderedJson& schema,
                                       Unenforced unenforced, ArgumentKinds& kinds) {
  const WrittenSchema written =
      naming(name, [&] { return write_xml_arguments(schema, rules_, kinds); });
  return add_written(name, written, unenforced);
}

std::size_t Builder::add_written(const std::string& name, const WrittenSchema& written,
                                 Unenforced unenforced) {
  if (!written.unenforced.empty() && unenforced == Unenforced::breaks_strict) {
    throw InputError(
        fmt::format("{}: strict is on, and {}", name, fmt::join(written.unenforced, "; ")));
  }
  if (!written.unenforced.empty() && unenforced == Unenforced::needs_consent) {
    throw InputError(
        fmt::format("{}: {}. An answer could break the schema; to accept that, give "
                    "allow_unenforced (--allow-unenforced)",
                    name, fmt::join(written.unenforced, "; ")));
  }
  for (const std::string& sentence : written.unenforced) {
    if (warnings_.size() < kMostSchemaWarnings) {
      warnings_.push_back(fmt::format("{}: {}", name, sentence));
    } else if (warnings_.size() == kMostSchemaWarnings) {
      warnings_.emplace_back("more schemas have keywords that are not enforced");
    }
  }
  roots_.push_back(written.root);
  names_.push_back(name);
  return roots_.size() - 1;
}

std::shared_ptr<const Program> Builder::finish() const {
  auto program = std::make_shared<const Program>(rules_, roots_);
  naming(names_.at(0), [&] { program->check_descent(rules_); });
  Readings readings(*program);
  readings.allow(kMostWorkAPick);
  for (std::size_t part = 0; part < roots_.size(); ++part) {
    if (!program->matches_any(part)) {
      throw InputError(fmt::format("{}: no text can meet it", names_[part]));
    }
    naming(names_[part], [&] { readings.start(part); });
  }
  return program;
}

}  // namespace grammar

Grammar::Grammar(const grammar::Builder& builder)
    : program_(builder.finish()), warnings_(builder.warnings()) {}

Grammar Grammar::from_gbnf(std::string_view text) {
  grammar::Builder builder;
  builder.add_gbnf("grammar", text);
  return Grammar(builder);
}

Grammar Grammar::from_json_schema(std::string_view schema, bool strict) {
  using enum grammar::Builder::Unenforced;
  grammar::Builder builder;
  builder.add_schema("json_schema",
                     grammar::naming("json_schema", [&] { return json::parse_ordered(schema); }),
                     {.unenforced = strict ? breaks_strict : warns});
  return Grammar(builder);
}

std::string Grammar::gbnf() const { return program_->gbnf(0); }

const std::shared_ptr<const grammar::Program>& program_of(const Grammar& given) {
  return given.program_;
}

}  // namespace nextok
