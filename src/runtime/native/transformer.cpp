#include "runtime/native/transformer.h"

#include <algorithm>

#include "runtime/native/reference.h"
#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {

Transformer::Transformer(const Model& model, std::size_t threads, const std::atomic<bool>* cancel,
                         const Kernels& kernels)
    : model_(model),
      needs_embedded_(std::ranges::any_of(
          model.stack.blocks,
          [](const Block& block) { return std::holds_alternative<PerLayerInput>(block.layer); })),
      pass_(model.width, model.norm_epsilon, threads, cancel, kernels) {}

void Transformer::run(std::span<const Chunk> chunks, std::span<float> logits) {
  segments_.clear();
  tokens_.clear();
  for (const Chunk& chunk : chunks) {
    segments_.push_back({.states = &chunk.state->layers_,
                         .position = chunk.state->length_,
                         .rows = chunk.tokens.size(),
                         .logit_rows = chunk.logit_rows});
    tokens_.insert(tokens_.end(), chunk.tokens.begin(), chunk.tokens.end());
  }
  pass_.begin(segments_, tokens_);
  pass_.for_each_row([this](std::size_t row) {
    const std::span<float> stream = pass_.stream()[row];
    reference::dequantize(model_.stack.embedding, static_cast<std::size_t>(tokens_[row]), stream);
    scale(model_.embedding_scale, stream);
  });
  if (needs_embedded_) {
    pass_.keep_embedded();
  }
  if (model_.draft_head) {
    run_with_head(chunks, logits);
  } else {
    run_blocks(model_.stack, true);
    pass_.project_input({{&model_.stack.output, logits.data(), model_.vocabulary}});
    finish_logits(logits);
  }
  for (const Chunk& chunk : chunks) {
    chunk.state->length_ += chunk.tokens.size();
  }
}

// Leaves the pass ready to project the stack's last hidden rows.
void Transformer::run_blocks(const Stack& stack, bool may_drop_rows) {
  const LayerStates& states = *pass_.segments().front().states;
  std::size_t last_with_state = states.size() - 1;
  while (!states[last_with_state]) {
    --last_with_state;
  }
  for (std::size_t index = 0; index < stack.blocks.size() && pass_.rows() != 0; ++index) {
    const Block& block = stack.blocks[index];
    pass_.enter(index, block.residual, may_drop_rows && index == last_with_state);
    std::visit([this](const auto& layer) { layer.run(pass_); }, block.layer);
  }
  pass_.enter(stack.blocks.size(), stack.final, true);
}

void Transformer::finish_logits(std::span<float> logits) {
  pass_.for_each_row([&](std::size_t row) {
    const std::span<float> own = logits.subspan(row * model_.vocabulary, model_.vocabulary);
    scale(model_.logit_scale, own);
    if (model_.logit_cap != 0) {
      pass_.kernels().soft_cap(own, model_.logit_cap);
    }
  });
}

// The head's cache needs the hidden row of every token. Only its keys and values are computed here.
void Transformer::run_with_head(std::span<const Chunk> chunks, std::span<float> logits) {
  run_blocks(model_.stack, false);
  pass_.project_input({});
  hidden_.reshape(pass_.rows(), model_.width);
  std::copy_n(pass_.input()[0].data(), pass_.rows() * hidden_.stride(), hidden_[0].data());
  const std::vector<Segment> whole(pass_.segments().begin(), pass_.segments().end());
  pass_.drop_unneeded_rows({&pass_.input()});
  pass_.project({{&model_.stack.output, logits.data(), model_.vocabulary}},
                [this](std::size_t row) { return pass_.input()[row].data(); });
  finish_logits(logits);

  segments_.clear();
  tokens_.clear();
  std::vector<const float*> hidden_rows;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    SequenceState& sequence = *chunks[index].state;
    const std::size_t first = std::max<std::size_t>(sequence.length_, 1);
    const std::size_t end = sequence.length_ + whole[index].rows;
    segments_.push_back(
        {.states = &sequence.head_layers_, .position = first - 1, .rows = end - first});
    for (std::size_t position = first; position < end; ++position) {
      tokens_.push_back(chunks[index].tokens[position - sequence.length_]);
      hidden_rows.push_back(sequence.hidden_rows().row(position - 1, whole[index], hidden_));
    }
  }
  run_head(hidden_rows);
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    chunks[index].state->hidden_rows().append(whole[index], hidden_);
  }
}

// Runs the head's blocks on segments_ and tokens_, with the hidden row before each token.
void Transformer::run_head(std::span<const float* const> hidden_rows) {
  const DraftHead& head = model_.draft_head.value();
  const std::size_t width = model_.width;
  pass_.begin(segments_, tokens_);
  Activations& joined = pass_.scratch(2 * width);
  pass_.project({product(head.join, pass_.stream())}, [&](std::size_t row) {
    const std::span<float> token = joined[row].first(width);
    reference::dequantize(head.stack.embedding, static_cast<std::size_t>(tokens_[row]), token);
    rms_norm(token, head.token_norm, model_.norm_epsilon, token);
    rms_norm({hidden_rows[row], width}, head.hidden_norm, model_.norm_epsilon,
             joined[row].last(width));
    return joined[row].data();
  });
  run_blocks(head.stack, true);
}

Transformer::Drafts Transformer::begin_drafts(const SequenceState& sequence) {
  const std::size_t last = sequence.length_ - 1;
  const std::span<const float> hidden = sequence.hidden_rows().stored(last);
  return {fork_all(sequence.head_layers_), {hidden.begin(), hidden.end()}, last};
}

void Transformer::draft(Drafts& drafts, Token token, std::span<float> logits) {
  segments_.assign(
      1, {.states = &drafts.states, .position = drafts.position++, .rows = 1, .logit_rows = 1});
  tokens_.assign(1, token);
  const float* hidden = drafts.hidden.data();
  run_head({&hidden, 1});
  pass_.project_input({{&model_.draft_head.value().stack.output, logits.data(), logits.size()}});
  std::ranges::copy(pass_.input()[0], drafts.hidden.begin());
}

}  // namespace nextok::runtime::native
