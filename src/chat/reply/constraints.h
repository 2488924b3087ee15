#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "chat/formats/format.h"
#include "chat/policy.h"
#include "nextok/decode/constraint.h"
#include "nextok/grammar.h"
#include "nextok/json/text.h"

namespace nextok::chat {

class ReplyAutomaton;
class SchemaCache;
struct MarkedFormat;
struct ReplyRoots;

// Turns what a request asks of its reply into a constraint, for one model. Threads may share it.
//
// A request is an object with OpenAI's keys. Its answer is constrained by one of kAnswerFields.
// Reasoning before the answer stays free. A bad request throws InputError, with its field.
class ConstraintFactory {
 public:
  // Each call of it makes the constraints for one reply. It is empty if any reply is allowed.
  using Maker = std::function<std::vector<std::shared_ptr<Constraint>>()>;

  struct Turn {
    Maker constraints;
    std::shared_ptr<const ReplyAutomaton> automaton;  // For the reply's parser.
  };

  ConstraintFactory(Vocabulary vocabulary, const ReplyFormat& format,
                    TokenIndex::Encoder encoder = {});

  // Also enforces the policy, and the schemas of the request's tools.
  [[nodiscard]] Turn for_turn(const json::OrderedJson& request, ReplyPolicy policy,
                              std::vector<std::string>& warnings) const;
  // The reply is only the answer, unless the prompt has opened reasoning.
  [[nodiscard]] Maker for_raw_prompt(const json::OrderedJson& request,
                                     std::vector<std::string>& warnings) const;
  [[nodiscard]] Maker for_grammar(const Grammar& given) const;

 private:
  [[nodiscard]] Turn make(ReplyPolicy policy, std::shared_ptr<const grammar::Program> program,
                          ReplyRoots roots) const;

  Vocabulary vocabulary_;
  std::shared_ptr<const MarkedFormat> format_;
  TokenIndex::Encoder encoder_;
  std::shared_ptr<SchemaCache> schemas_;
  // Of the marked vocabulary. Building it sorts the tokens, so that waits for the first constraint.
  mutable std::once_flag index_built_;
  mutable std::optional<TokenIndex> index_;
};

// The name of the field that asks for an answer in JSON, if there is one. Throws InputError.
std::optional<std::string> json_field(const json::OrderedJson& request);

}  // namespace nextok::chat
