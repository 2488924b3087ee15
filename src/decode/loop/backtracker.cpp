#include "decode/loop/backtracker.h"

#include <algorithm>
#include <string>
#include <utility>

#include "nextok/error.h"

namespace nextok::decoding {
namespace {

// For one token of the reply. A ban on a common letter rules out many tokens in a row.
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

void Backtracker::advance(Logits row, const std::function<Picked()>& pick) {
  const auto pick_again = [&] { return picks_->pick(row); };
  std::size_t position = picks_->checkpoint();
  for (Picked picked = pick_what_is_left(pick);; picked = pick_what_is_left(pick_again)) {
    const std::optional<PhraseFinder::Match> match = finder_.push(picked.token);
    const bool is_in_call = picked.region == Region::tool_call;
    if (match && is_in_call && is_unavoidable(*match)) {
      let_through_.emplace(position, match->phrase);
    } else if (match) {
      was_in_call_ = is_in_call;
      forbid(*match);
      if (picks_->checkpoint() == position) {
        continue;
      }
      if (picks_->checkpoint() != 0) {
        return;
      }
      position = 0;
      row = first_row_;
      continue;
    }
    held_.push_back(std::move(picked));
    retries_before_.push_back(retries_);
    break;
  }
  if (position == 0 && first_row_.empty() && !has_safe_pick()) {
    first_row_ = widen(row);
  }
}

// A call's markup and names are not the model's to choose. If a ban on a word such as "name" were
// an error there, a server's list of phrases could break every tool.
Picked Backtracker::pick_what_is_left(const std::function<Picked()>& pick) {
  try {
    return pick();
  } catch (const BrokenLogits&) {
    throw;
  } catch (const LogitsError&) {
    if (picks_->forbidden_count() == 0) {
      throw;
    }
  }
  if (!was_in_call_) {
    fail("leaves no token to pick", picks_->checkpoint(), last_phrase_);
  }
  picks_->forbid_nothing();
  exhausted_.insert(picks_->checkpoint());
  return pick();
}

// A reply that is rebuilt no longer knows which released positions were exhausted.
bool Backtracker::is_unavoidable(const PhraseFinder::Match& match) const {
  return match.token < std::max(released_, restored_tokens_) || exhausted_.contains(match.token);
}

std::vector<std::string> Backtracker::warnings() const {
  std::set<std::string> lines;
  for (const auto& [position, phrase] : let_through_) {
    if (position < released_) {
      lines.insert("banned_strings is not applied where a tool call cannot do without '" +
                   std::string(phrase) + "'");
    }
  }
  return {lines.begin(), lines.end()};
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
  exhausted_.erase(exhausted_.upper_bound(position), exhausted_.end());
  let_through_.erase(let_through_.lower_bound(position), let_through_.end());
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
