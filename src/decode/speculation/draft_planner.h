#pragma once

#include <array>
#include <chrono>
#include <cstddef>

namespace nextok::decoding {

// Decides how many drafts pay, from measured acceptance and cost. One more draft is worth its cost
// if the tokens that it is expected to add come at a better rate than the step's without it.
class DraftPlanner {
 public:
  using Seconds = std::chrono::duration<double>;

  // The evidence of a draft that was picked from logits.
  static constexpr std::size_t kFromLogits = 0;

  // For a pass that decodes this many sequences.
  void begin_window(std::size_t sequences);

  // Whether to have the drafter make one more.
  [[nodiscard]] bool worth_drafting() const;

  // Whether to give a draft that is made already to the target. If so, it counts as in the window.
  bool admit(std::size_t evidence);

  // Also for a draft that was not admitted: the target's pick shows whether it was right, for free.
  void saw_outcome(std::size_t evidence, bool accepted);
  void saw_drafting(Seconds time, std::size_t offers);
  void saw_pass(Seconds time, std::size_t drafts);

 private:
  static constexpr std::size_t kLevels = 7;
  static constexpr double kUsualRowCost = 0.2;

  static std::size_t level_of(std::size_t evidence);
  [[nodiscard]] bool pays(double acceptance, double cost) const;
  // A pass for all the sequences with no drafts, in plain passes.
  [[nodiscard]] double shared_pass() const { return 1 + (sequences_ - 1) * row_cost_; }

  // What is assumed until outcomes say otherwise: from logits, then for longer and longer matches.
  std::array<double, kLevels> acceptance_ = {0.6, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85};
  Seconds plain_pass_ = {};  // One sequence, and no drafts.
  // These two are in plain passes, for each draft.
  double row_cost_ = kUsualRowCost;
  double draft_cost_ = 0;
  std::size_t last_level_ = 0;
  std::size_t idle_windows_ = 0;

  double sequences_ = 1;
  std::size_t admitted_ = 0;
  double survival_ = 1;  // The chance that every admitted draft is accepted.
  double expected_tokens_ = 1;
};

}  // namespace nextok::decoding
