#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

namespace sampling {
class TokenCounts;
}

// The tokens of one generation, counted for the penalties of the settings that it was made with.
// Adding or removing a token takes constant time. A copy is independent, as a fork needs.
class History {
 public:
  explicit History(const SamplingSettings& settings, std::span<const Token> prompt = {});
  History(const History& other);
  History(History&& other) noexcept;
  History& operator=(const History& other);
  History& operator=(History&& other) noexcept;
  ~History();

  // Appends a token to the reply. An id outside the vocabulary fails the next pick.
  void push(Token token);

  // Rolls back to an earlier size(). Throws InputError unless prompt_size() <= size <= size().
  void truncate(std::size_t size);

  // Makes room, so that push() allocates nothing until size() passes `size`.
  void reserve(std::size_t size, std::size_t vocabulary);

  // Prompt plus reply: also the position of the next token.
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  [[nodiscard]] std::size_t prompt_size() const { return prompt_size_; }
  [[nodiscard]] std::span<const Token> tokens() const { return tokens_; }
  [[nodiscard]] std::span<const Token> reply() const { return tokens().subspan(prompt_size_); }

 private:
  friend class Sampler;

  std::vector<Token> tokens_;
  std::size_t prompt_size_;
  std::unique_ptr<sampling::TokenCounts> counts_;
};

}  // namespace nextok
