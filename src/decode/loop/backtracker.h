#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/phrase_finder.h"
#include "nextok/decode/pick_state.h"

namespace nextok::decoding {

// Enforces banned_strings. It stands between a generation's picks and their confirmation, and holds
// back those that may start a phrase. When one is completed, it rolls the picks back to where the
// phrase began, and forbids that token at that position.
//
// What follows a released token depends only on the released tokens. So a reply that is rebuilt
// from those, as for a snapshot, goes on as the original would.
class Backtracker {
 public:
  // `phrases` and `picks` must outlive it.
  Backtracker(const DecodeRequest& request, const PhraseSet& phrases, PickState& picks);

  // Calls `pick`, which picks from `row`, and holds the result. After a match it picks again if it
  // has the row for that position. Otherwise the reply is left shorter than it was. Throws
  // LogitsError if no token is left outside a tool call, or after too many retries.
  void advance(Logits row, const std::function<Picked()>& pick);

  [[nodiscard]] std::size_t held() const { return held_.size(); }
  [[nodiscard]] bool holds_end() const { return !held_.empty() && held_.back().ends; }
  // Whether the first held pick can no longer start a phrase.
  [[nodiscard]] bool has_safe_pick() const;
  // Gives up the first held pick, for good.
  Picked release();
  // Takes all held picks out of the reply.
  void drop_held() { go_back(released_); }

  // One for each phrase that was let through.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  Picked pick_what_is_left(const std::function<Picked()>& pick);
  [[nodiscard]] bool is_unavoidable(const PhraseFinder::Match& match) const;
  void go_back(std::size_t position);
  void forbid(const PhraseFinder::Match& match);

  PhraseFinder finder_;
  PickState* picks_;
  std::size_t restored_tokens_;  // These were released before, and are not held again.
  std::size_t released_ = 0;
  std::deque<Picked> held_;
  std::size_t retries_ = 0;
  std::deque<std::size_t> retries_before_ = {0};  // On reaching each position that is not released.
  std::string_view last_phrase_;
  bool was_in_call_ = false;         // That phrase.
  std::set<std::size_t> exhausted_;  // The positions in calls at which every token was forbidden.
  std::map<std::size_t, std::string_view> let_through_;  // By the position that completed each.
  // While the first token is held. Any later row can be had again from the token before it.
  std::vector<float> first_row_;
};

}  // namespace nextok::decoding
