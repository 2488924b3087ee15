#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply_format.h"
#include "nextok/decode/constraint.h"
#include "nextok/grammar.h"
#include "nextok/json/text.h"

namespace nextok::chat {

class SchemaCache;
struct MarkerIndex;
struct ReplyRoots;

// Turns what a request asks of its reply into constraints, for one model. Threads may share it.
//
// A request is an object with OpenAI's keys. Its answer is constrained by one of kAnswerFields.
// Reasoning before the answer stays free. A bad request throws InputError, with its field.
class ConstraintFactory {
 public:
  // Each call of it makes the constraints for one reply. It is empty if any reply is allowed.
  using Maker = std::function<std::vector<std::shared_ptr<Constraint>>()>;

  ConstraintFactory(Vocabulary vocabulary, RegionMarkers markers, TokenIndex::Encoder encoder = {});

  // Also enforces `format`, from the request's rendered prompt, and the schemas of its tools. It
  // updates `format`, so make the reply's parser afterwards.
  [[nodiscard]] Maker for_turn(const json::OrderedJson& request, ReplyFormat& format,
                               std::vector<std::string>& warnings) const;
  // The reply is only the answer, unless the prompt has opened reasoning.
  [[nodiscard]] Maker for_raw_prompt(const json::OrderedJson& request,
                                     std::vector<std::string>& warnings) const;
  [[nodiscard]] Maker for_grammar(const Grammar& given) const;

 private:
  [[nodiscard]] Maker make(const ReplyFormat& format,
                           std::shared_ptr<const grammar::Program> program, ReplyRoots roots) const;

  Vocabulary vocabulary_;
  RegionMarkers markers_;
  TokenIndex::Encoder encoder_;
  std::shared_ptr<SchemaCache> schemas_;
  // Building it sorts the vocabulary, so that waits for the first constraint.
  mutable std::once_flag index_built_;
  mutable std::shared_ptr<const MarkerIndex> index_;
};

// The name of the field that asks for an answer in JSON, if there is one. Throws InputError.
std::optional<std::string> json_field(const json::OrderedJson& request);

}  // namespace nextok::chat
