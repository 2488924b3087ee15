#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/scheduler/page_counter.h"
#include "nextok/token.h"

namespace nextok::engine {

inline constexpr std::size_t kCheckpointSpacing = 8;  // Tokens.
// A prompt that matches a cached prompt up to this many tokens from its end is an edit of it, such
// as a keystroke, and may overwrite it. Any other prompt leaves the old one cached.
inline constexpr std::size_t kEditedTail = 16;

// The saved state of a model that cannot trim its cache, as a recurrent one on llama.cpp. Such a
// model can go back only to a length at which it has a checkpoint.
struct Checkpoint {
  std::size_t length = 0;
  std::shared_ptr<const std::vector<std::byte>> state;
  // Taken to undo rejected drafts or a banned string. A slot keeps only the latest one or two such.
  bool before_drafts = false;
};

// The identity of a sequence or a request. Slots refer to it weakly, and so can tell whether it
// still exists.
using Owner = std::shared_ptr<const void>;
inline Owner new_owner() { return std::make_shared<char>(); }

// A request may reuse only the slots that were filled in an equal scope.
struct CacheScope {
  std::string name;
  // Set when cache_prompt is false: the request's slots serve it alone, and are emptied after it.
  Owner private_to;

  bool operator==(const CacheScope&) const = default;
};

// Why an idle slot was left where it is. Prompts fork such a slot, and never take it over.
enum class Landmark : std::uint8_t { none, branch_point, typed_text };

// The KV cache of one token sequence, which the runtime holds under `index`. A slot is busy while a
// job uses it. After that it is idle, and keeps its tokens as a prefix cache for later requests.
struct Slot {
  [[nodiscard]] bool is_idle() const { return job_id == 0; }
  [[nodiscard]] bool is_evictable() const { return is_idle() && !tokens.empty(); }
  [[nodiscard]] bool is_in(const CacheScope& asked) const {
    return asked.private_to ? private_to && private_to->lock() == asked.private_to
                            : !private_to && scope == asked.name;
  }
  [[nodiscard]] bool has_scope_of(const Slot& other) const {
    return private_to && other.private_to
               ? private_to->lock() == other.private_to->lock()
               : !private_to && !other.private_to && scope == other.scope;
  }

  std::size_t index = 0;
  std::vector<Token> tokens;            // Exactly those that the runtime holds.
  std::vector<Checkpoint> checkpoints;  // Shortest first.
  PageCounter::Table pages;
  std::uint64_t job_id = 0;  // 0 when it is idle.
  std::uint64_t last_used = 0;
  std::size_t unpaged_bytes = 0;  // While it is idle: the memory that is not in `pages`.

  // For a model that forgets.
  std::size_t branch_point = 0;  // Where another prompt parts from this one's, if that is ahead.
  Landmark landmark = Landmark::none;

  // From the SlotRequest that filled it.
  std::weak_ptr<const void> owner;
  std::string scope;
  std::optional<std::weak_ptr<const void>> private_to;
  std::size_t prompt_size = 0;
  bool is_being_typed = false;
  bool is_later_choice = false;
};

// What a job says about itself when it asks for a slot.
struct SlotRequest {
  std::uint64_t job_id = 0;
  Owner owner;  // While it exists, other sequences take this slot only if there is no other.
  const CacheScope& scope;
  std::span<const Token> prefix;  // The most that may be reused.
  std::size_t prompt_size = 0;
  bool is_being_typed = false;   // As in autocomplete, where older versions are of no further use.
  bool is_later_choice = false;  // Not the first choice of its prompt.
};

inline std::size_t common_prefix_length(std::span<const Token> left, std::span<const Token> right) {
  return static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

}  // namespace nextok::engine
