#pragma once

#include <array>
#include <chrono>
#include <cstddef>

namespace nextok::decoding {

// Decides how many drafts pay, from measured acceptance and cost. One more draft is worth its cost
// if it raises the step's expected tokens per second.
class DraftPlanner {
 public:
  using Seconds = std::chrono::duration<double>;

  // The evidence of a draft that was picked from logits.
  static constexpr std::size_t kFromLogits = 0;

  // Starts a step, whose forward pass decodes this many sequences.
  void begin_window(std::size_t sequences);

  // Whether to have the drafter make one more.
  [[nodiscard]] bool worth_drafting() const;

  // Whether to send an existing draft to the target model. If so, counts it as part of this step.
  bool admit(std::size_t evidence);

  // Call it for a draft that was not admitted too: the target's pick shows at no cost whether that
  // one was right.
  void record_outcome(std::size_t evidence, bool accepted);
  void record_drafting(Seconds time, std::size_t offers);
  void record_pass(Seconds time, std::size_t drafts);

 private:
  static constexpr std::size_t kLevels = 7;
  static constexpr double kDefaultRowCost = 0.2;

  static std::size_t level_of(std::size_t evidence);
  [[nodiscard]] bool pays(double acceptance, double cost) const;
  // The cost of a pass over all the sequences with no drafts, in units of `plain_pass_`.
  [[nodiscard]] double shared_pass() const { return 1 + (sequences_ - 1) * row_cost_; }

  // The acceptance rate for each level of evidence, with its initial guess. The first level is for
  // drafts from logits, and the others for longer and longer matches.
  std::array<double, kLevels> acceptance_ = {0.6, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85};
  Seconds plain_pass_ = {};  // The time of a pass with one sequence and no drafts.
  // What it costs to verify one draft, and to make one, in units of `plain_pass_`.
  double row_cost_ = kDefaultRowCost;
  double draft_cost_ = 0;
  std::size_t last_level_ = 0;
  std::size_t idle_windows_ = 0;

  double sequences_ = 1;
  std::size_t admitted_ = 0;
  double survival_ = 1;  // The chance that every admitted draft is accepted.
  double expected_tokens_ = 1;
};

}  // namespace nextok::decoding
