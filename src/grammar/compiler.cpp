#include "grammar/compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "grammar/automata/regex.h"
#include "grammar/gbnf/reader.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxSchemaWarnings = 64;

void check_utf8(std::string_view text) {
  if (!base::is_utf8(text)) {
    throw InputError("it is not UTF-8");
  }
}

}  // namespace

NodeId write_json(Builder& builder, SetId schema) { return builder.json(schema); }

NodeId write_json_object(Builder& builder, SetId schema) {
  return builder.json(ValueSet{.objects = builder.sets().values(schema).objects});
}

std::uint32_t Compiler::add_gbnf(const std::string& field, std::string_view text) {
  return add_root(field, [&] {
    Rules rules;
    const Symbol root = read_gbnf(text, rules);
    auto flat = std::make_shared<const FlatRules>(rules, root);
    flat->check_recursion(rules);
    if (!flat->matches_any()) {
      return kNone;
    }
    budget_.spend(flat->symbols().size());
    program_.gbnf = std::make_shared<const SharedGbnf>(std::move(flat));
    return program_.add(Text());
  });
}

std::uint32_t Compiler::add_regex(const std::string& field, std::string_view pattern) {
  return add_root(field, [&] {
    check_utf8(pattern);
    const auto lexer = std::make_shared<const TextLexer>(
        dfa_of_regex(pattern, Anchoring::whole, budget_), Count(), Quoting::none, budget_);
    return lexer->is_empty() ? kNone : program_.add(Text{lexer});
  });
}

std::uint32_t Compiler::add_choices(const std::string& field, std::span<const std::string> texts) {
  return add_root(field, [&] {
    Words words;
    for (const std::string& text : texts) {
      budget_.spend(8 + text.size());
      check_utf8(text);
      words.words.push_back({text});
    }
    sort_unique(words.words);
    return texts.empty() ? kNone : program_.add(std::move(words));
  });
}

std::uint32_t Compiler::add_schema(const std::string& field, const Node& schema,
                                   const SchemaOptions& options, Unenforced unenforced,
                                   const SchemaWriter& write) {
  return add_root(field, [&] {
    Builder builder(schema, options, program_, budget_);
    const NodeId root = write(builder, builder.sets().schema(schema));
    const bool has_text = builder.finish(root);
    report(field, unenforced, builder.sets().document().unenforced());
    if (!has_text) {
      throw InputError("no text can meet it" + builder.sets().document().why_empty());
    }
    return root;
  });
}

void Compiler::report(const std::string& field, Unenforced unenforced,
                      std::span<const std::string> sentences) {
  if (!sentences.empty() && unenforced == Unenforced::breaks_strict) {
    throw InputError(fmt::format("strict is on, and {}", fmt::join(sentences, "; ")));
  }
  if (!sentences.empty() && unenforced == Unenforced::needs_consent) {
    throw InputError(
        fmt::format("{}. An answer could break the schema; to accept that, give "
                    "allow_unenforced (--allow-unenforced)",
                    fmt::join(sentences, "; ")));
  }
  for (const std::string& sentence : sentences) {
    if (warnings_.size() < kMaxSchemaWarnings) {
      warnings_.push_back(fmt::format("{}: {}", field, sentence));
    } else if (warnings_.size() == kMaxSchemaWarnings) {
      warnings_.emplace_back("more schemas have keywords that are not enforced");
    }
  }
}

std::uint32_t Compiler::add_root(const std::string& field, const std::function<NodeId()>& build) {
  try {
    const NodeId node = build();
    if (node == kNone) {
      throw InputError("no text can meet it");
    }
    program_.roots.push_back({node, field});
    return static_cast<std::uint32_t>(program_.roots.size() - 1);
  } catch (const InputError& error) {
    throw InputError(field, fmt::format("{}: {}", field, error.what()));
  }
}

std::shared_ptr<const Program> Compiler::finish() {
  program_.size = budget_.spent();
  return std::make_shared<const Program>(std::move(program_));
}

}  // namespace nextok::grammar
