#pragma once

#include <cstddef>
#include <memory>

#include "engine/caches.h"
#include "nextok/decode/drafter.h"
#include "nextok/engine/options.h"
#include "runtime/runtime.h"

namespace nextok::engine {

// A second model that drafts for every sequence of an engine, on the decoder thread.
class DraftModel {
 public:
  DraftModel(std::unique_ptr<runtime::Runtime> runtime, const EngineOptions& options);

  // For one reply, which must not outlive this.
  [[nodiscard]] std::shared_ptr<Drafter> drafter(DraftMode mode);

  void draft(DraftWindow& window, const Owner& owner, DraftMode mode);

 private:
  void evaluate(Cache& cache, std::span<const Token> tokens, std::size_t rows);
  void draft_in(Cache& cache, DraftWindow& window, DraftMode mode);
  void evict();

  std::unique_ptr<runtime::Runtime> runtime_;
  Caches caches_;
  std::size_t prefill_chunk_;
  std::size_t idle_cache_bytes_;
};

}  // namespace nextok::engine
