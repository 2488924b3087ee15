#include "nextok/sampling/history.h"

#include <string>

#include "nextok/error.h"
#include "sampling/penalties/token_counts.h"

namespace nextok {

using sampling::TokenCounts;

History::History(const SamplingSettings& settings, std::span<const Token> prompt)
    : tokens_(prompt.begin(), prompt.end()),
      prompt_size_(prompt.size()),
      counts_(std::make_unique<TokenCounts>(sampling::Windows::of(settings), prompt)) {}

History::History(const History& other)
    : tokens_(other.tokens_),
      prompt_size_(other.prompt_size_),
      counts_(std::make_unique<TokenCounts>(*other.counts_)) {}

History& History::operator=(const History& other) {
  if (this != &other) {
    *this = History(other);
  }
  return *this;
}

History::History(History&& other) noexcept = default;
History& History::operator=(History&& other) noexcept = default;
History::~History() = default;

void History::push(Token token) {
  tokens_.push_back(token);
  counts_->add_last(tokens_);
}

void History::truncate(std::size_t size) {
  if (size < prompt_size_ || size > tokens_.size()) {
    throw InputError("cannot roll a history back to " + std::to_string(size) + " tokens: it has " +
                     std::to_string(tokens_.size()) + ", and its prompt " +
                     std::to_string(prompt_size_));
  }
  while (tokens_.size() > size) {
    counts_->remove_last(tokens_);
    tokens_.pop_back();
  }
}

void History::reserve(std::size_t size, std::size_t vocabulary) {
  tokens_.reserve(size);
  counts_->reserve(size, vocabulary);
}

}  // namespace nextok
