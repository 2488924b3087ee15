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
  match,      // Drafts are greedy. The text is that of no drafting.
  coupled,    // Drafts use the target's settings and random numbers. The same text again.
  rejection,  // The target's distribution, but another text for a seed.
};

std::string_view to_string(DraftMode mode);

// Takes the drafts of one step. It may turn one down, and then wants no more.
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

  // Picks the next draft from the drafter's row, as the mode says, with the request's masks, bias
  // and penalties. If those leave the row no candidate, the window wants no more.
  virtual void offer(Logits logits) = 0;

  // For a drafter with no logits. `evidence` is any count that grows with its confidence, such as
  // the length of a match; acceptance is measured apart for small and large ones.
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

  // Called as a generation is made, so that one that keeps state can forget the last.
  virtual void start() {}

  // Offers drafts while the window wants more, or none. It is not called on every step. After
  // start(), each call's tokens extend those that the call before began with.
  virtual void draft(DraftWindow& window) = 0;
};

// Needs no model: finds the longest suffix of the prompt and the reply that stands earlier in them,
// and drafts what followed it there.
std::shared_ptr<Drafter> lookup_drafter();

inline constexpr std::size_t kMostDraftTokens = 64;

struct Speculation {
  std::shared_ptr<Drafter> drafter = {};  // Null is no speculation.
  DraftMode mode = DraftMode::match;
  std::size_t tokens = 8;  // The most drafts a step, from 1 to kMostDraftTokens.
  // Drafts fewer, down to none, where measured acceptance and cost say that they would not pay.
  // `rejection` never adapts, since its text depends on the drafts.
  bool adapts = true;
};

}  // namespace nextok
