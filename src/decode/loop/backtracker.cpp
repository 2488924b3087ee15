#include "decode/loop/backtracker.h"

#include <algorithm>
#include <string>
#include <utility>

#include "nextok/error.h"

namespace nextok::decoding {
namespace {

// For one token of the reply. A ban on a common letter takes hundreds.
constexpr std::size_t kMaxRetries = 1000;

[[noreturn]] void fail(const std::string& what, std::size_t position, std::string_view phrase) {
  throw LogitsError("banned_strings", "banned_strings " + what + " at token " +
                                          std::to_string(position + 1) +
                                          " of the reply; the last phrase to match was '" +
                                          std::string(phrase) + "'");
}

}  // namespace

Backtracker::Backtracker(const DecodeRequest& request, const PhraseSet& phrases, PickState& picks)
    : finder_(request, phrases), picks_(&picks), restored_tokens_(request.restored_tokens) {}

void Backtracker::advance(Logits row, const std::function<Picked()>& pick) try {
  std::size_t position = picks_->checkpoint();
  for (Picked picked = pick();; picked = picks_->pick(row)) {
    const std::optional<PhraseFinder::Match> match = finder_.push(picked.token);
    if (!match) {
      held_.push_back(std::move(picked));
      retries_before_.push_back(retries_);
      break;
    }
    forbid(*match);
    if (picks_->checkpoint() == position) {
      continue;
    }
    if (picks_->checkpoint() != 0) {
      return;
    }
    position = 0;
    row = first_row_;
  }
  if (position == 0 && first_row_.empty() && !has_safe_pick()) {
    first_row_ = widen(row);
  }
} catch (const BrokenLogits&) {
  throw;
} catch (const LogitsError& error) {
  if (error.field().empty() && picks_->forbidden_count() != 0) {
    fail("leaves no token to pick", picks_->checkpoint(), last_phrase_);
  }
  throw;
}

bool Backtracker::has_safe_pick() const {
  return !held_.empty() && released_ < std::max(restored_tokens_, finder_.safe_tokens());
}

Picked Backtracker::release() {
  Picked picked = std::move(held_.front());
  held_.pop_front();
  retries_before_.pop_front();
  if (released_++ == 0) {
    first_row_ = std::vector<float>();
  }
  return picked;
}

void Backtracker::go_back(std::size_t position) {
  picks_->rollback(position);
  finder_.truncate(position);
  held_.resize(position - released_);
  retries_before_.resize(position - released_ + 1);
}

void Backtracker::forbid(const PhraseFinder::Match& match) {
  // After a retry, a phrase can begin in text that was safe with the token that used to follow it.
  const std::size_t position = std::max(match.token, released_);
  const Token token = picks_->history().reply()[position];
  go_back(position);
  picks_->forbid(token);
  last_phrase_ = match.phrase;
  if (++retries_ - retries_before_.front() > kMaxRetries) {
    fail("gives up after " + std::to_string(kMaxRetries) + " retries", released_, last_phrase_);
  }
}

}  // namespace nextok::decoding
