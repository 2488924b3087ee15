#include "nextok/decode/loops.h"

#include <optional>
#include <string>
#include <utility>

#include "decode/loop/budget.h"
#include "nextok/error.h"

namespace nextok {
namespace {

// The executor's side of decode(): gives the reply's tokens in turn, with the next one under way.
class Pipeline {
 public:
  Pipeline(Executor& executor, LogitsHandle prompt_logits, PickState& picks, bool run_ahead)
      : executor_(&executor),
        picks_(&picks),
        run_ahead_(run_ahead),
        on_device_(executor.picks_on_device()),
        picks_ahead_(!on_device_ || !picks.mask_varies()),
        logits_(prompt_logits) {}

  ~Pipeline() { stop(); }
  Pipeline(const Pipeline&) = delete;
  Pipeline(Pipeline&&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  Pipeline& operator=(Pipeline&&) = delete;

  Picked next(bool is_last) {
    const bool is_first = !std::exchange(active_, true);
    if (!token_) {
      token_ = executor_->schedule_pick(logits_ ? *logits_ : forward(confirmed_), *picks_);
    }
    const TokenHandle token = *std::exchange(token_, std::nullopt);
    logits_.reset();
    // The first token waits for nothing else, so that it comes as soon as in a serial loop.
    if (run_ahead_ && !is_first && !is_last) {
      logits_ = forward(token);
      if (picks_ahead_) {
        token_ = executor_->schedule_pick(*logits_, *picks_);
      }
    }
    Picked picked = executor_->confirm(token);
    confirmed_ = token;
    if (on_device_) {
      picks_->advance(picked);
    }
    return picked;
  }

  // Returns how many tokens the model consumed.
  std::size_t stop() {
    if (std::exchange(active_, false)) {
      passes_ -= executor_->discard();
    }
    return passes_;
  }

 private:
  LogitsHandle forward(TokenHandle token) {
    const LogitsHandle logits = executor_->schedule_forward(token);
    ++passes_;
    return logits;
  }

  Executor* executor_;
  PickState* picks_;
  bool run_ahead_;
  bool on_device_;
  bool picks_ahead_;
  bool active_ = false;
  std::size_t passes_ = 0;
  TokenHandle confirmed_ = {};
  // The next token's forward pass and pick, if they are scheduled already.
  std::optional<LogitsHandle> logits_;
  std::optional<TokenHandle> token_;
};

void refuse_if(bool given, std::string_view setting) {
  if (given) {
    throw SettingError(std::string(setting) +
                       " cannot apply to decode_stateful, which gives tokens only");
  }
}

}  // namespace

DecodeResult decode(Executor& executor, LogitsHandle prompt_logits, const DecodeRequest& request,
                    const DecodeCallbacks& callbacks, const LoopOptions& options) {
  if (executor.picks_on_device() && request.settings.stop_at_likely_end) {
    throw SettingError("stop_at_likely_end needs the row, and the executor picks on its device");
  }
  PickState picks(request, callbacks.on_row);
  OutputState output(request, callbacks);
  Pipeline pipeline(executor, prompt_logits, picks, options.run_ahead);
  while (output.room() > 0) {
    Picked picked;
    try {
      decoding::check_cancel(options.cancel);
      picked = pipeline.next(output.room() == 1);
    } catch (...) {
      pipeline.stop();
      output.finish(picks);
      throw;
    }
    output.confirm(picked);
  }
  const std::size_t consumed = pipeline.stop();
  DecodeResult result = output.finish(picks);
  result.consumed = consumed;
  return result;
}

std::vector<Token> decode_stateful(const Forward& forward, Logits prompt_logits,
                                   const DecodeRequest& request, const StatefulHooks& hooks) {
  if (!forward) {
    throw InputError("decode_stateful needs a forward pass, and the function is empty");
  }
  refuse_if(!request.settings.stop.empty(), "stop");
  refuse_if(request.settings.stop_at_line_break, "stop_at_line_break");
  refuse_if(request.settings.stop_at_sentence_end, "stop_at_sentence_end");
  refuse_if(request.settings.max_words != 0, "max_words");
  refuse_if(request.settings.logprob_level != LogprobLevel::off, "logprob_level");
  PickState picks(request);
  const std::size_t budget = decoding::budget_of(request.settings);
  std::vector<Token> tokens;
  const std::size_t replay_bytes = request.replay_bytes().size();
  const auto has_room = [&] {
    return tokens.size() < request.max_reply_length &&
           tokens.size() - decoding::count_replayed(tokens, replay_bytes, request.vocabulary) <
               budget;
  };
  for (Logits logits = prompt_logits; has_room();) {
    decoding::check_cancel(hooks.cancel);
    const Picked picked = picks.pick(hooks.on_logits ? hooks.on_logits(logits) : logits);
    logits = forward(picked.token);
    if (hooks.did_sample_token) {
      hooks.did_sample_token(picked.token);
    }
    if ((hooks.should_continue && !hooks.should_continue()) || picked.ends) {
      break;
    }
    tokens.push_back(picked.token);
  }
  return tokens;
}

}  // namespace nextok
