#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "nextok/token.h"
#include "runtime/native/model.h"
#include "runtime/native/pass.h"
#include "runtime/native/sequence_state.h"

namespace nextok::runtime::native {

// One sequence's tokens in a pass.
struct Chunk {
  SequenceState* state = nullptr;
  std::span<const Token> tokens;
  std::size_t logit_rows = 0;
};

// The forward pass. Only a layer with a state mixes rows, and then only those of one sequence, so a
// token's logits do not depend on what else is in its pass.
class Transformer {
 public:
  // The model must outlive this.
  Transformer(const Model& model, std::size_t threads, const std::atomic<bool>* cancel,
              const Kernels& kernels);

  [[nodiscard]] std::size_t threads() const { return pass_.threads(); }
  [[nodiscard]] ThreadPool& pool() { return pass_.pool(); }

  // Appends the tokens to their sequences, and writes the wanted rows of logits one after another.
  // No chunk is empty. If it throws, some layers have the tokens and some do not.
  void run(std::span<const Chunk> chunks, std::span<float> logits);

  // Where a draft head has got to beyond a sequence's end.
  struct Drafts {
    LayerStates states;
    std::vector<float> hidden;
    std::size_t position = 0;
  };
  // The sequence is not empty, and the model has a head.
  [[nodiscard]] static Drafts begin_drafts(const SequenceState& sequence);
  // Writes the head's logits for what follows `token`.
  void draft(Drafts& drafts, Token token, std::span<float> logits);

 private:
  void run_blocks(const Stack& stack, bool may_drop_rows);
  void finish_logits(std::span<float> logits);
  void run_with_head(std::span<const Chunk> chunks, std::span<float> logits);
  void run_head(std::span<const float* const> hidden_rows);

  const Model& model_;
  bool needs_embedded_;
  std::vector<Segment> segments_;
  std::vector<Token> tokens_;
  Activations hidden_;  // With a draft head: the last hidden row of every token in the pass.
  Pass pass_;
};

}  // namespace nextok::runtime::native
