#pragma once

// What a reply's answer may be. docs/guides/structured-output.md is the manual.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace nextok {

namespace grammar {
class CompiledGrammar;
class Compiler;
}  // namespace grammar

// It is checked once, and serves any number of replies and models. Threads may share it, and copies
// are cheap. Give it to a request with constrain(), of nextok/engine/constrain.h.
class Grammar {
 public:
  // Both throw InputError, which names the cause.
  static Grammar from_gbnf(std::string_view text);
  // With `strict`, a keyword that is not enforced is an error too. Without, it is a warning.
  static Grammar from_json_schema(std::string_view schema, bool strict = true);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // The rules that constrain a reply, in GBNF.
  [[nodiscard]] std::string gbnf() const;

 private:
  friend const std::shared_ptr<const grammar::CompiledGrammar>& compiled_of(const Grammar& given);

  explicit Grammar(const grammar::Compiler& compiler);

  std::shared_ptr<const grammar::CompiledGrammar> compiled_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok
