#pragma once

// What a reply's answer may be, and the masks that hold it to that. It needs a Vocabulary and no
// model. docs/guides/structured-output.md is the manual.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/constraint.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/error.h"

namespace nextok {

namespace grammar {
class Compiler;
class Segmenter;
class TokenTables;
struct Program;
}  // namespace grammar

// A compiled grammar. It serves any number of replies and models. Threads may share it, and copies
// are cheap. Give it to a Matcher, or to a request with constrain(), of nextok/engine/constrain.h.
class Grammar {
 public:
  // These four throw InputError, which names the cause.
  static Grammar from_gbnf(std::string_view text);
  // With `strict`, a keyword that is not enforced is an error too. Without, it is a warning. With
  // `open_objects`, keys come in any order, along with the undeclared ones that the schema allows.
  static Grammar from_json_schema(std::string_view schema, bool strict = true,
                                  bool open_objects = false);
  // The whole text must match this ECMAScript expression.
  static Grammar from_regex(std::string_view pattern);
  static Grammar from_choices(std::span<const std::string> texts);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // Whether a reply could be this text.
  [[nodiscard]] bool accepts(std::string_view text) const;

  // The grammar in GBNF, which has keys in one order and cannot say that keys or items differ.
  // Throws InputError if that is past the limits of GBNF.
  [[nodiscard]] std::string gbnf() const;

 private:
  friend const std::shared_ptr<const grammar::Program>& program_of(const Grammar& given);

  explicit Grammar(grammar::Compiler& compiler);

  std::shared_ptr<const grammar::Program> program_;
  std::vector<std::string> warnings_;
};

// A vocabulary that is prepared for masks, with a bounded cache of them that all its matchers
// share. Build it once for a model. Threads may share it, and copies are cheap.
class TokenIndex {
 public:
  // Gives the tokens of a text that continues another: with no BOS, space prefix or markers. Any
  // thread may call it.
  using Encoder = std::function<std::vector<Token>(std::string_view text)>;

  // With no encoder, forced text is left for the model to spell.
  explicit TokenIndex(Vocabulary vocabulary, Encoder encoder = {});

  [[nodiscard]] const Vocabulary& vocabulary() const;

 private:
  friend const grammar::TokenTables& tables_of(const TokenIndex& index);

  std::shared_ptr<const grammar::TokenTables> tables_;
};

// Follows one reply through a grammar. Every token that it allows can lead to a finished text. One
// thread uses it at a time. Its calls throw InputError if the grammar is too ambiguous to follow,
// and leave it as it was.
class Matcher final : public Constraint {
 public:
  Matcher(const Grammar& grammar, TokenIndex index);
  // For the engine, where a grammar may apply to only some of a reply.
  Matcher(std::shared_ptr<const grammar::Program> program, TokenIndex index,
          std::shared_ptr<grammar::Segmenter> segmenter);
  ~Matcher() override;

  // Sets the bit of each token that may come next, and clears the others. The end tokens are among
  // them once the text is finished. It needs mask_words() of the vocabulary's size, or more.
  void fill_mask(std::span<std::uint32_t> mask);

  // Whether that mask has this token. It is quicker than the mask.
  [[nodiscard]] bool allows(Token token);
  // Throws InputError for a token that may not come next.
  void advance(Token token) override;
  // Keeps only the first so many tokens.
  void rollback(std::size_t reply_size) override;
  [[nodiscard]] std::size_t size() const;
  // A matcher with the same tokens, which then goes its own way.
  [[nodiscard]] std::unique_ptr<Matcher> fork() const;

  // Whether the text may end here.
  [[nodiscard]] bool is_complete();
  // The bytes that every continuation starts with, up to 256.
  [[nodiscard]] std::string forced_bytes();
  // Those as the encoder writes them, but for last tokens that a longer one could replace.
  [[nodiscard]] std::span<const Token> forced_tokens();

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override;
  [[nodiscard]] bool is_in_call() const override;
  [[nodiscard]] std::optional<Token> forced_token(const ReplySoFar& reply) override;
  [[nodiscard]] bool runs_on_any_thread() const override { return true; }

 private:
  struct State;

  explicit Matcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace nextok
