#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules/program.h"
#include "grammar/schema/xml_arguments.h"
#include "json/text.h"

namespace nextok::grammar {

// Puts the grammars and schemas of one request into one program, under one set of limits. Each
// call throws InputError, whose message starts with the `name` of the part at fault.
class Builder {
 public:
  // What a keyword that is not enforced leads to.
  enum class Unenforced : std::uint8_t {
    warns,
    needs_consent,  // An error that names allow_unenforced.
    breaks_strict,  // An error that names strict.
  };

  struct SchemaOptions {
    Unenforced unenforced = Unenforced::warns;
    bool only_objects = false;
  };

  // Each returns the part's number.
  std::size_t add_gbnf(const std::string& name, std::string_view text);
  std::size_t add_schema(const std::string& name, const json::OrderedJson& schema,
                         SchemaOptions options);
  std::size_t add_xml_arguments(const std::string& name, const json::OrderedJson& schema,
                                Unenforced unenforced, ArgumentKinds& kinds);

  [[nodiscard]] bool empty() const { return roots_.empty(); }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  [[nodiscard]] std::shared_ptr<const Program> finish() const;

 private:
  std::size_t add_written(const std::string& name, const WrittenSchema& written,
                          Unenforced unenforced);

  Rules rules_;
  Symbols roots_;
  std::vector<std::string> names_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::grammar
