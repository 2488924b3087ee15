#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/parser/program.h"
#include "grammar/schema/builder.h"

namespace nextok::grammar {

// What to do about a keyword of a schema that cannot be enforced.
enum class Unenforced : std::uint8_t {
  warns,
  needs_consent,  // An error that names allow_unenforced.
  breaks_strict,  // An error that names strict.
};

// Adds the root for a schema's values in some notation. These two write JSON.
using SchemaWriter = std::function<NodeId(Builder& builder, SetId schema)>;
NodeId write_json(Builder& builder, SetId schema);
NodeId write_json_object(Builder& builder, SetId schema);

// Compiles the grammars and schemas of one request together, under one set of limits. Each becomes
// a root of the result. Every call throws InputError, with the `field` of the one at fault.
class Compiler {
 public:
  // Each returns the number of the new root.
  std::uint32_t add_gbnf(const std::string& field, std::string_view text);
  std::uint32_t add_regex(const std::string& field, std::string_view pattern);
  std::uint32_t add_choices(const std::string& field, std::span<const std::string> texts);
  std::uint32_t add_schema(const std::string& field, const Node& schema,
                           const SchemaOptions& options, Unenforced unenforced,
                           const SchemaWriter& write = write_json);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  // Call it once.
  std::shared_ptr<const Program> finish();

 private:
  // `build` returns the root's node, or kNone if it has no text.
  std::uint32_t add_root(const std::string& field, const std::function<NodeId()>& build);
  void report(const std::string& field, Unenforced unenforced,
              std::span<const std::string> sentences);

  Program program_;
  Budget budget_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::grammar
