#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "nextok/sampling/logits.h"
#include "nextok/token.h"

namespace nextok {

enum class DraftMode : std::uint8_t {
  match,      // Drafts are greedy. The text is the same as without drafts.
  coupled,    // Drafts use the target's settings and random numbers. The text is the same too.
  rejection,  // Rejection sampling: the same distribution, but a seed gives a different text.
};

std::string_view to_string(DraftMode mode);

// Collects the drafts of one step. Once it declines a draft, wants_more() is false.
class DraftWindow {
 public:
  DraftWindow() = default;
  DraftWindow(const DraftWindow&) = delete;
  DraftWindow(DraftWindow&&) = delete;
  DraftWindow& operator=(const DraftWindow&) = delete;
  DraftWindow& operator=(DraftWindow&&) = delete;
  virtual ~DraftWindow() = default;

  // The prompt, the reply, and the drafts so far. The next offer invalidates it.
  [[nodiscard]] virtual std::span<const Token> tokens() const = 0;

  [[nodiscard]] virtual bool wants_more() const = 0;

  // Picks the next draft from the drafter's logits, as the DraftMode says, with the request's
  // masks, bias and penalties. If those leave no candidate, wants_more() becomes false.
  virtual void offer(Logits logits) = 0;

  // For a drafter with no logits. `evidence` is any count that grows with its confidence, such as
  // the length of a match; the acceptance rate is tracked for each level of evidence.
  virtual void offer(Token token, std::size_t evidence) = 0;
};

// Guesses the next tokens, for one generation at a time.
class Drafter {
 public:
  Drafter() = default;
  Drafter(const Drafter&) = delete;
  Drafter(Drafter&&) = delete;
  Drafter& operator=(const Drafter&) = delete;
  Drafter& operator=(Drafter&&) = delete;
  virtual ~Drafter() = default;

  // Called when a generation starts, so that a stateful drafter can forget the previous one, and
  // again whenever banned_strings takes tokens back.
  virtual void start() {}

  // Offers any number of drafts while window.wants_more(). It is not called on every step. Until
  // the next start(), window.tokens() on entry always extends what it was on the previous entry.
  virtual void draft(DraftWindow& window) = 0;
};

// Needs no model: finds the longest suffix of the prompt and the reply that also occurs earlier,
// and drafts what followed it there.
std::shared_ptr<Drafter> lookup_drafter();

inline constexpr std::size_t kMaxDraftTokens = 64;

struct Speculation {
  std::shared_ptr<Drafter> drafter = {};  // Null is no speculation.
  DraftMode mode = DraftMode::match;
  std::size_t tokens = 8;  // The most drafts a step, from 1 to kMaxDraftTokens.
  // Drafts fewer tokens, or none, when measured acceptance and cost show that drafts do not pay.
  // `rejection` never adapts, since its text depends on the drafts.
  bool adapts = true;
};

}  // namespace nextok
