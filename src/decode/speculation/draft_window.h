#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "decode/shared_settings.h"
#include "decode/speculation/draft_planner.h"
#include "decode/speculation/rejection.h"
#include "nextok/decode/drafter.h"
#include "nextok/decode/pick_state.h"

namespace nextok::decoding {

// The drafts of one step: has the drafter make them, and later picks from their rows.
class Drafts final : public DraftWindow {
 public:
  // Throws SettingError.
  Drafts(Speculation speculation, PickState& picks, const SharedSettings& shared);

  // Makes up to `limit` drafts: the tokens that a constraint forces, or else the drafter's. Leaves
  // the pick state as it was.
  void make(std::size_t limit, std::size_t row_size, std::size_t sequences);
  void clear();
  // Call it when the reply has lost tokens that the drafter may have seen.
  void restart() const;
  // Whether banned_strings has ruled out rejection sampling.
  [[nodiscard]] bool has_changed_mode() const { return has_changed_mode_; }
  // Releases the drafter, and so the memory that it holds for this reply.
  void finish() { speculation_.drafter.reset(); }

  [[nodiscard]] std::span<const Token> drafts() const { return drafts_; }

  // Picks from the row that follows `index` accepted drafts.
  Picked verify(std::size_t index, Logits logits);

  DraftPlanner& planner() { return planner_; }

  [[nodiscard]] std::span<const Token> tokens() const override {
    return picks_->history().tokens();
  }
  [[nodiscard]] bool wants_more() const override;
  void offer(Logits logits) override;
  void offer(Token token, std::size_t evidence) override;

 private:
  struct Offer {
    Token token = 0;
    std::size_t evidence = 0;
    Weights weights = {};  // What it was drawn from, in rejection mode.
  };

  void draft_forced();
  Offer pick_draft(Logits logits);
  bool is_allowed(Token token);
  void consider(Offer offer);
  [[nodiscard]] sampling::RandomStreams rng(const PickContext& context) const;

  Speculation speculation_;
  PickState* picks_;
  const SharedSettings* shared_;
  DraftPlanner planner_;
  bool has_changed_mode_ = false;

  std::size_t limit_ = 0;
  std::size_t row_size_ = 0;
  std::vector<Token> drafts_;
  // The drafter's drafts, and perhaps one more that the planner turned down.
  std::vector<Offer> offers_;
};

}  // namespace nextok::decoding
