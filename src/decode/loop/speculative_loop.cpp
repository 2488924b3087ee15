#include "nextok/decode/speculative_loop.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "decode/loop/budget.h"
#include "nextok/decode/generation.h"
#include "nextok/error.h"

namespace nextok {
namespace {

// With banned_strings, going back to a checkpoint evaluates about this many tokens again.
constexpr std::size_t kCheckpointSpacing = 32;

// Feeds the model a token and its drafts, and then undoes what the reply did not keep, with
// drop_last or by restoring a checkpoint.
//
// Each call takes the generation's held_tokens(). That many of the last tokens that the model has
// may yet be undone, so a checkpoint must come before them.
class WindowFeeder {
 public:
  WindowFeeder(const WindowModel& model, std::size_t max_window, bool may_rewind)
      : model_(&model), max_window_(max_window), may_rewind_(may_rewind) {
    if (!model.forward || !(model.drop_last || (model.checkpoint && model.restore))) {
      throw InputError(
          "a WindowModel needs forward, and either drop_last or checkpoint and restore");
    }
  }

  std::span<const Logits> forward(Token token, std::span<const Token> drafts, std::size_t held) {
    const bool is_first = !std::exchange(has_started_, true);
    const bool is_due = may_rewind_ && (is_first || fed_.size() >= kCheckpointSpacing);
    if (model_->drop_last) {
      fed_.clear();
    } else if ((is_due || !drafts.empty()) && (is_first || held == 0)) {
      model_->checkpoint();
      fed_.clear();
    }
    fed_.push_back(token);
    fed_.insert(fed_.end(), drafts.begin(), drafts.end());
    return model_->forward(std::span(fed_).last(drafts.size() + 1));
  }

  void drop(std::size_t count, std::size_t held) {
    if (count == 0) {
      return;
    }
    if (model_->drop_last) {
      model_->drop_last(count);
      return;
    }
    model_->restore();
    fed_.resize(fed_.size() - count);
    // A reply may hold tokens at every step, so this can be the only chance to move the checkpoint.
    if (held != 0 && held < fed_.size()) {
      evaluate(std::span(fed_).first(fed_.size() - held));
      model_->checkpoint();
      fed_.erase(fed_.begin(), fed_.end() - static_cast<std::ptrdiff_t>(held));
    }
    evaluate(fed_);
  }

 private:
  void evaluate(std::span<const Token> tokens) const {
    for (std::size_t done = 0; done < tokens.size(); done += max_window_) {
      model_->forward(tokens.subspan(done, std::min(max_window_, tokens.size() - done)));
    }
  }

  const WindowModel* model_;
  std::size_t max_window_;
  bool may_rewind_;
  bool has_started_ = false;
  std::vector<Token> fed_;  // Since the checkpoint.
};

}  // namespace

DecodeResult decode_speculative(const WindowModel& model, Logits prompt_logits,
                                const DecodeRequest& request, const Speculation& speculation,
                                const DecodeCallbacks& callbacks, const std::atomic<bool>* cancel) {
  WindowFeeder feeder(model, speculation.tokens + 1, !request.settings.banned_strings.empty());
  Generation generation(request, callbacks, speculation);
  bool in_step = false;
  const auto step = [&](std::span<const Logits> rows) {
    in_step = true;
    const std::size_t kept = generation.step(rows);
    in_step = false;
    feeder.drop(rows.size() - 1 - kept + generation.rewind(), generation.held_tokens());
  };
  try {
    if (!generation.finished()) {
      decoding::check_cancel(cancel);
      step({&prompt_logits, 1});
    }
    while (!generation.finished()) {
      decoding::check_cancel(cancel);
      step(feeder.forward(generation.last_token(), generation.draft(), generation.held_tokens()));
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
