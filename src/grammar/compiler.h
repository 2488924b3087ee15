#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules/compiled_grammar.h"
#include "grammar/schema/writer.h"

namespace nextok::grammar {

// What to do about a keyword of a schema that the rules cannot enforce.
enum class Unenforced : std::uint8_t {
  warns,
  needs_consent,  // An error that names allow_unenforced.
  breaks_strict,  // An error that names strict.
};

// Compiles the grammars and schemas of one request together, under one set of limits. Each becomes
// a root of the result. Every call throws InputError, with the `field` of the one at fault.
class Compiler {
 public:
  // Each returns the number of the new root.
  std::uint32_t add_gbnf(const std::string& field, std::string_view text);
  // `write` adds the rules for a schema in some notation, as write_schema() does for JSON.
  std::uint32_t add_schema(const std::string& field, Unenforced unenforced,
                           const std::function<SchemaRules(Rules&)>& write);

  [[nodiscard]] bool empty() const { return roots_.empty(); }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  [[nodiscard]] std::shared_ptr<const CompiledGrammar> finish() const;

 private:
  std::uint32_t add_root(const std::string& field, Symbol root);

  Rules rules_;
  Symbols roots_;
  std::vector<std::string> fields_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::grammar
