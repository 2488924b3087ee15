#include "nextok/decode/speculative_loop.h"

#include <vector>

#include "decode/loop/budget.h"
#include "nextok/decode/generation.h"
#include "nextok/error.h"

namespace nextok {
namespace {

// Feeds the model a token and its drafts, and then undoes the rejected drafts, with drop_last or by
// restoring a checkpoint.
class WindowFeeder {
 public:
  explicit WindowFeeder(const WindowModel& model) : model_(&model) {
    if (!model.forward || !(model.drop_last || (model.checkpoint && model.restore))) {
      throw InputError(
          "a WindowModel needs forward, and either drop_last or checkpoint and restore");
    }
  }

  std::span<const Logits> forward(Token token, std::span<const Token> drafts) {
    if (!model_->drop_last && !drafts.empty()) {
      model_->checkpoint();
    }
    window_.assign(1, token);
    window_.insert(window_.end(), drafts.begin(), drafts.end());
    return model_->forward(window_);
  }

  void keep(std::size_t drafts) {
    const std::size_t rejected = window_.size() - 1 - drafts;
    if (rejected == 0) {
      return;
    }
    if (model_->drop_last) {
      model_->drop_last(rejected);
    } else {
      model_->restore();
      model_->forward(std::span(window_).first(1 + drafts));
    }
  }

 private:
  const WindowModel* model_;
  std::vector<Token> window_;
};

}  // namespace

DecodeResult decode_speculative(const WindowModel& model, Logits prompt_logits,
                                const DecodeRequest& request, const Speculation& speculation,
                                const DecodeCallbacks& callbacks, const std::atomic<bool>* cancel) {
  WindowFeeder feeder(model);
  Generation generation(request, callbacks, speculation);
  bool in_step = false;
  const auto step = [&](std::span<const Logits> rows) {
    in_step = true;
    const std::size_t kept = generation.step(rows);
    in_step = false;
    return kept;
  };
  try {
    if (!generation.finished()) {
      decoding::check_cancel(cancel);
      step({&prompt_logits, 1});
    }
    while (!generation.finished()) {
      decoding::check_cancel(cancel);
      feeder.keep(step(feeder.forward(generation.last_token(), generation.draft())));
    }
  } catch (const LogitsError&) {
    generation.finish();
    throw;
  } catch (...) {
    // As in decode(), text that was held back is delivered, but not to a callback that may just
    // have thrown.
    if (!in_step) {
      generation.finish();
    }
    throw;
  }
  return generation.finish();
}

}  // namespace nextok
