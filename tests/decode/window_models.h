#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "decode/toy_models.h"

namespace nextok::test {

// The logits that follow a reply.
using RowFunction = std::function<std::vector<float>(std::span<const Token> reply)>;

// A target for decode_speculative(), which either drops tokens or, like a recurrent model, only
// restores.
class ToyTarget {
 public:
  ToyTarget(RowFunction row_after, bool trims) : row_after_(std::move(row_after)), trims_(trims) {}

  DecodeResult run(const DecodeRequest& request, const Speculation& speculation) {
    WindowModel model = {.forward = [&](std::span<const Token> tokens) { return forward(tokens); }};
    if (trims_) {
      model.drop_last = [&](std::size_t count) { cache.resize(cache.size() - count); };
    } else {
      model.checkpoint = [&] { saved_ = cache; };
      model.restore = [&] { cache = saved_; };
    }
    return decode_speculative(model, row_after_({}), request, speculation);
  }

  Tokens cache;
  std::size_t passes = 0;

 private:
  std::span<const Logits> forward(std::span<const Token> tokens) {
    ++passes;
    rows_.clear();
    for (const Token token : tokens) {
      cache.push_back(token);
      rows_.push_back(row_after_(cache));
    }
    views_.assign(rows_.begin(), rows_.end());
    return views_;
  }

  RowFunction row_after_;
  bool trims_;
  Tokens saved_;
  std::vector<std::vector<float>> rows_;
  std::vector<Logits> views_;
};

// A drafter that is a model of its own. The requests that use it have no prompt.
class RowDrafter final : public Drafter {
 public:
  explicit RowDrafter(RowFunction row_after) : row_after_(std::move(row_after)) {}

  void draft(DraftWindow& window) override {
    while (window.wants_more()) {
      window.offer(row_after_(window.tokens()));
    }
  }

 private:
  RowFunction row_after_;
};

}  // namespace nextok::test
