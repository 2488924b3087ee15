#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/lru_cache.h"
#include "chat/fields.h"
#include "chat/reply/segmenter.h"
#include "grammar/parser/program.h"

namespace nextok::chat {

// All that a request's schemas and grammar come to.
struct ReplyGrammar {
  // Its memory, roughly.
  [[nodiscard]] std::size_t bytes() const;

  std::shared_ptr<const grammar::Program> program = {};
  ReplyRoots roots = {};
  Tools tools = {};  // Those of the policy, with the types that their grammars allow.
  Warnings warnings = {};
  std::size_t key_bytes = 0;
};

// Compiles the answer's field, and the schemas of the tools that may be called. Requests that
// give the same share one result. Threads may share it.
class SchemaCache {
 public:
  // Throws InputError.
  std::shared_ptr<const ReplyGrammar> compile(const Field& request, const MarkedFormat& format,
                                              const ReplyPolicy& policy);

 private:
  base::LruCache<std::string, ReplyGrammar> compiled_{grammar::kMaxCachedGrammarBytes};
};

}  // namespace nextok::chat
