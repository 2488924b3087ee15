#include "sampling/penalties/history.h"

#include <algorithm>
#include <limits>
#include <string>

#include "nextok/error.h"
#include "nextok/sampling/history.h"
#include "nextok/sampling/logits.h"

namespace nextok::sampling {
namespace {

std::size_t window_length(std::int64_t setting) {
  return setting < 0 ? std::numeric_limits<std::size_t>::max() : static_cast<std::size_t>(setting);
}

// Negative ids come out above every vocabulary.
std::size_t as_index(Token token) { return static_cast<std::uint32_t>(token); }

}  // namespace

PenaltyWindows PenaltyWindows::of(const SamplingSettings& settings) {
  PenaltyWindows windows;
  if (settings.repetition_penalty != 1) {
    windows.repeats = window_length(settings.repetition_window);
  }
  if (settings.presence_penalty != 0 || settings.frequency_penalty != 0) {
    windows.uses = window_length(settings.penalty_window);
    windows.uses_in_prompt = settings.penalize_prompt;
  }
  return windows;
}

TokenCounts::TokenCounts(const PenaltyWindows& windows, std::span<const Token> prompt)
    : windows_(windows), first_use_(windows.uses_in_prompt ? 0 : prompt.size()) {
  for (std::size_t size = 1; size <= prompt.size(); ++size) {
    note_if_largest(prompt.first(size));
  }
  for (const Token token : prompt.last(std::min(prompt.size(), windows_.repeats))) {
    count(&CountPage::repeats, token, 1);
  }
  for (const Token token : prompt.last(std::min(prompt.size() - first_use_, windows_.uses))) {
    count(&CountPage::uses, token, 1);
  }
}

void TokenCounts::add_last(std::span<const Token> tokens) {
  note_if_largest(tokens);
  slide(tokens, 1);
}

void TokenCounts::remove_last(std::span<const Token> tokens) {
  if (largest_at_.back() == tokens.size() - 1) {
    largest_at_.pop_back();
  }
  slide(tokens, -1);
}

void TokenCounts::reserve(std::size_t size, std::size_t vocabulary) {
  const std::size_t blocks = blocks_in(std::min(vocabulary, kMaxVocabulary));
  const std::size_t counted = std::min(size, std::max(windows_.repeats, windows_.uses));
  // A token enters a window before the oldest one leaves it.
  pages_.reserve(std::min(blocks, counted == 0 ? 0 : counted + 2), blocks);
  largest_at_.reserve(std::min(size, vocabulary));
}

void TokenCounts::check_vocabulary(std::span<const Token> tokens, std::size_t size) const {
  if (!largest_at_.empty() && as_index(tokens[largest_at_.back()]) >= size) {
    throw InputError("the history has the id " + std::to_string(tokens[largest_at_.back()]) +
                     " at position " + std::to_string(largest_at_.back()) +
                     ", outside the vocabulary of " + std::to_string(size) + " tokens");
  }
}

void TokenCounts::note_if_largest(std::span<const Token> tokens) {
  if (largest_at_.empty() || as_index(tokens.back()) > as_index(tokens[largest_at_.back()])) {
    largest_at_.push_back(tokens.size() - 1);
  }
}

void TokenCounts::count(Column column, Token token, int change) {
  const std::size_t id = as_index(token);
  if (id >= kMaxVocabulary) {
    return;  // check_vocabulary() reports it, once the size is known.
  }
  CountPage& page = pages_.open(id / kBlock);
  (page.*column)[id % kBlock] += change;
  page.groups |= 1U << (id % kBlock / kCountGroup);
  page.total = change > 0 ? page.total + 1 : page.total - 1;
  if (page.total == 0) {
    pages_.close(id / kBlock);
  }
}

void TokenCounts::slide(std::span<const Token> tokens, int change) {
  const auto slide_window = [&](Column column, std::size_t length, std::size_t first) {
    if (length == 0) {
      return;
    }
    count(column, tokens.back(), change);
    if (tokens.size() - first > length) {
      count(column, tokens[tokens.size() - 1 - length], -change);
    }
  };
  slide_window(&CountPage::repeats, windows_.repeats, 0);
  slide_window(&CountPage::uses, windows_.uses, first_use_);
}

}  // namespace nextok::sampling

namespace nextok {

using sampling::TokenCounts;

History::History(const SamplingSettings& settings, std::span<const Token> prompt)
    : tokens_(prompt.begin(), prompt.end()),
      prompt_size_(prompt.size()),
      counts_(std::make_unique<TokenCounts>(sampling::PenaltyWindows::of(settings), prompt)) {}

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
