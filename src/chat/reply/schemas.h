#pragma once

#include <memory>
#include <optional>

#include "chat/fields.h"
#include "chat/reply/segmenter.h"
#include "grammar/rules/compiled_grammar.h"

namespace nextok::chat {

// The one of response_format, json_schema and grammar that constrains the answer, if any. Throws
// InputError if there are two.
std::optional<Field> answer_field(const Field& request);

struct ReplyGrammar {
  std::shared_ptr<const grammar::CompiledGrammar> compiled = {};  // Null if all is free.
  ReplyRoots roots = {};
};

// Compiles that field, and the schemas of the tools that are strict or required. `format` is told
// which tools are constrained. Throws InputError.
ReplyGrammar compile_schemas(const Field& request, ReplyFormat& format, Warnings& warnings);

}  // namespace nextok::chat
