#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/logits.h"
#include "nextok/token.h"

namespace nextok {

// The tokens that may come next. It starts as all of them, and only narrows.
class AllowedTokens {
 public:
  // Allows every token of a row of this size again.
  void reset(std::size_t size);

  // Keeps the tokens that a mask allows, and none past its end. The first mask is not copied, so it
  // must stay as it is until the token is picked.
  void intersect(TokenMask mask);

  // Ids outside the row are ignored.
  void ban(std::span<const Token> tokens);
  void keep_only(std::span<const Token> tokens);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] TokenMask mask() const { return owns_ ? TokenMask(words_) : borrowed_; }

 private:
  void own();

  std::size_t size_ = 0;
  bool owns_ = false;
  TokenMask borrowed_;
  std::vector<std::uint32_t> words_;
  std::vector<std::uint32_t> spare_words_;
};

// The reply so far, including tokens that are picked but not yet confirmed.
struct ReplySoFar {
  std::span<const Token> tokens;
  Region region = Region::visible;  // The region that the next token starts in.
  // How many of the tokens' first bytes repeat what token healing took off the prompt. They are no
  // part of the reply's text.
  std::size_t replayed = 0;
  // The tokenizer puts a space before any text, so a leading space is no part of the text either.
  bool drops_space = false;
};

// Narrows what may be picked. It serves one generation at a time, which starts by rolling it back
// to 0, and is called on the thread that picks.
class Constraint {
 public:
  Constraint() = default;
  Constraint(const Constraint&) = delete;
  Constraint(Constraint&&) = delete;
  Constraint& operator=(const Constraint&) = delete;
  Constraint& operator=(Constraint&&) = delete;
  virtual ~Constraint() = default;

  // Called before each pick, perhaps more than once.
  virtual void restrict(const ReplySoFar& reply, AllowedTokens& allowed) = 0;

  // A stateful constraint overrides these to follow the reply as tokens are added and undone.
  virtual void advance(Token /*token*/) {}
  virtual void rollback(std::size_t /*reply_size*/) {}

  // Whether the last token is part of a tool call. It is for calls that no marker announces.
  [[nodiscard]] virtual bool is_in_call() const { return false; }

  // Where only one text may follow, the token that should spell its start. restrict() must allow
  // it. The loop picks it unless a setting or another constraint forbids it, and drafts it.
  [[nodiscard]] virtual std::optional<Token> forced_token(const ReplySoFar& /*reply*/) {
    return std::nullopt;
  }

  // If the full mask is slow to compute, return true from would_sift() to test only the best few
  // candidates. sift() must then erase exactly those that restrict() would forbid, so the pick is
  // the same either way. restrict() is still called if the settings or the caller need the full
  // mask.
  [[nodiscard]] virtual bool would_sift(const ReplySoFar& /*reply*/) { return false; }
  virtual void sift(const ReplySoFar& /*reply*/, std::vector<Token>& /*candidates*/) {}

  // Return true if it shares nothing unguarded with other replies. An engine may then run it beside
  // theirs, on any of its threads.
  [[nodiscard]] virtual bool runs_on_any_thread() const { return false; }
};

}  // namespace nextok
