#pragma once

#include <cstddef>
#include <memory>

#include "engine/scheduler/slot_pool.h"
#include "nextok/decode/drafter.h"
#include "nextok/engine/options.h"
#include "runtime/runtime.h"

namespace nextok::engine {

// A second model that drafts for every sequence of an engine, on the scheduler thread.
class DraftModel {
 public:
  DraftModel(std::unique_ptr<runtime::Runtime> runtime, const EngineOptions& options);

  // The drafter of one reply. It must not outlive this.
  [[nodiscard]] std::shared_ptr<Drafter> drafter(DraftMode mode,
                                                 std::shared_ptr<const CacheScope> scope);

  void draft(DraftWindow& window, const Owner& owner, const CacheScope& scope, DraftMode mode);

 private:
  void evaluate(Slot& slot, std::span<const Token> tokens, std::size_t rows);
  void draft_in(Slot& slot, DraftWindow& window, DraftMode mode);

  std::unique_ptr<runtime::Runtime> runtime_;
  SlotPool slots_;
  std::size_t prefill_chunk_;
};

}  // namespace nextok::engine
