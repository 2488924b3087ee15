// The exact order of events in both loops. docs/guides/decoding.md shows these traces.

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include "decode/toy_models.h"

namespace nextok {
namespace {

using test::Tokens;

struct Scenario {
  std::int64_t budget = 9;
  Tokens script = {1, 2, 3, 4, 5};
  std::vector<std::string> stop = {};
  Tokens stop_token_ids = {};
  int refuse_at = 0;   // The call of should_continue that says no.
  int cancel_at = 0;   // The call of should_continue that sets the cancel flag.
  Token fail_on = -1;  // The token whose forward pass throws.
  bool run_ahead = true;
};

// One generation of a scenario, which notes each event as it happens.
class Recorder {
 public:
  explicit Recorder(const Scenario& scenario)
      : request{.settings = {.max_tokens = scenario.budget,
                             .stop = scenario.stop,
                             .stop_token_ids = scenario.stop_token_ids},
                .vocabulary = test::letters(6)},
        model(6, scenario.script),
        scenario_(scenario) {}

  void note(const std::string& event) { trace += (trace.empty() ? "" : " ") + event; }
  void note(const std::string& event, std::size_t number) { note(event + std::to_string(number)); }

  Logits forward(Token token) {
    if (token == scenario_.fail_on) {
      throw std::runtime_error("the pass failed");
    }
    return model(token);
  }

  bool should_continue() {
    note("ask");
    cancel = ++asked_ == scenario_.cancel_at;
    return asked_ != scenario_.refuse_at;
  }

  template <class Loop>
  std::string trace_of(const Loop& loop) {
    try {
      loop();
    } catch (const std::runtime_error& error) {
      note(std::string("! ") + error.what());
    }
    return trace;
  }

  void note_tokens(const Tokens& tokens) {
    std::string text;
    for (const Token token : tokens) {
      text += request.vocabulary.bytes(token);
    }
    note("= [" + text + "]");
  }

  DecodeRequest request;
  test::ScriptedModel model;
  std::atomic<bool> cancel = false;
  std::string trace;

 private:
  Scenario scenario_;
  int asked_ = 0;
};

// Notes what the loop asks of an executor. The numbers count tokens from 1.
class TracingExecutor final : public Executor {
 public:
  explicit TracingExecutor(Recorder& recorder)
      : recorder_(&recorder), inner_([&](Token token) { return recorder.forward(token); }) {}

  LogitsHandle first() { return inner_.handle_of(recorder_->model.logits()); }

  TokenHandle schedule_pick(LogitsHandle logits, PickState& state) override {
    recorder_->note("pick", ++picks_);
    inner_.schedule_pick(logits, state);
    return TokenHandle{picks_};
  }
  LogitsHandle schedule_forward(TokenHandle token) override {
    recorder_->note("forward", static_cast<std::size_t>(token));
    return inner_.schedule_forward(token);
  }
  Picked confirm(TokenHandle token) override {
    recorder_->note("confirm", static_cast<std::size_t>(token));
    return inner_.confirm(token);
  }
  std::size_t discard() noexcept override {
    const std::size_t dropped = inner_.discard();
    recorder_->note("discard", dropped);
    return dropped;
  }
  void drain() override { recorder_->note("drain"); }

 private:
  Recorder* recorder_;
  InlineExecutor inner_;
  std::size_t picks_ = 0;
};

std::string pipelined(const Scenario& scenario) {
  Recorder recorder(scenario);
  TracingExecutor executor(recorder);
  const DecodeCallbacks callbacks = {
      .on_token = [&](Token, const TokenRecord*) { recorder.note("emit"); },
      .on_text =
          [&](const TextPiece& piece) { recorder.note("'" + std::string(piece.text) + "'"); },
      .should_continue = [&] { return recorder.should_continue(); }};
  return recorder.trace_of([&] {
    const DecodeResult result =
        decode(executor, executor.first(), recorder.request, callbacks,
               {.run_ahead = scenario.run_ahead, .cancel = &recorder.cancel});
    EXPECT_EQ(result.consumed, recorder.model.consumed.size());
    recorder.note_tokens(result.tokens);
    recorder.note(std::string(to_string(result.finish_reason)) + " consumed", result.consumed);
  });
}

std::string stateful(const Scenario& scenario) {
  Recorder recorder(scenario);
  const auto forward = [&](Token token) {
    recorder.note("forward:" + std::string(recorder.request.vocabulary.bytes(token)));
    return recorder.forward(token);
  };
  const auto hook = [&](Logits logits) {
    recorder.note("hook");
    return logits;
  };
  const StatefulHooks hooks = {.on_logits = hook,
                               .did_sample_token = [&](Token) { recorder.note("did"); },
                               .should_continue = [&] { return recorder.should_continue(); },
                               .cancel = &recorder.cancel};
  return recorder.trace_of([&] {
    recorder.note_tokens(
        decode_stateful(forward, recorder.model.logits(), recorder.request, hooks));
  });
}

TEST(PipelinedTrace, Budgets) {
  EXPECT_EQ(pipelined({.budget = 0}), "= [] length consumed0");
  EXPECT_EQ(pipelined({.budget = 1}),
            "pick1 confirm1 emit 'a' ask discard0 = [a] length consumed0");
  EXPECT_EQ(pipelined({.budget = 2}),
            "pick1 confirm1 emit 'a' ask "
            "forward1 pick2 confirm2 emit 'b' ask discard0 = [ab] length consumed1");
  EXPECT_EQ(pipelined({.budget = 3}),
            "pick1 confirm1 emit 'a' ask "
            "forward1 pick2 forward2 pick3 confirm2 emit 'b' ask "
            "confirm3 emit 'c' ask discard0 = [abc] length consumed2");
  EXPECT_EQ(pipelined({.budget = 4}),
            "pick1 confirm1 emit 'a' ask "
            "forward1 pick2 forward2 pick3 confirm2 emit 'b' ask "
            "forward3 pick4 confirm3 emit 'c' ask "
            "confirm4 emit 'd' ask discard0 = [abcd] length consumed3");
}

TEST(PipelinedTrace, EveryWayOfStopping) {
  const std::string first = "pick1 confirm1 emit 'a' ask ";
  const std::string second = first + "forward1 pick2 forward2 pick3 confirm2 ";
  EXPECT_EQ(pipelined({.script = {0}}), "pick1 confirm1 discard0 = [] end_token consumed0");
  EXPECT_EQ(pipelined({.script = {1, 0}}), second + "discard1 = [a] end_token consumed1");
  EXPECT_EQ(pipelined({.stop_token_ids = {2}}), second + "discard1 = [a] end_token consumed1");
  EXPECT_EQ(pipelined({.stop = {"b"}}), second + "emit ask discard1 = [ab] stop_string consumed1");
  EXPECT_EQ(pipelined({.refuse_at = 1}), first + "discard0 = [a] caller consumed0");
  EXPECT_EQ(pipelined({.refuse_at = 2}), second + "emit 'b' ask discard1 = [ab] caller consumed1");
  EXPECT_EQ(pipelined({.cancel_at = 2}), second + "emit 'b' ask discard1 ! cancelled");
  EXPECT_EQ(pipelined({.fail_on = 1}), second + "discard1 ! the pass failed");
}

TEST(PipelinedTrace, HeldTextIsDeliveredAtTheEndAndBeforeAnError) {
  EXPECT_EQ(pipelined({.budget = 1, .stop = {"ax"}}),
            "pick1 confirm1 emit ask discard0 'a' = [a] length consumed0");
  EXPECT_EQ(pipelined({.stop = {"ax"}, .cancel_at = 1}),
            "pick1 confirm1 emit ask discard0 'a' ! cancelled");
}

TEST(PipelinedTrace, WithoutRunningAhead) {
  EXPECT_EQ(pipelined({.refuse_at = 3, .run_ahead = false}),
            "pick1 confirm1 emit 'a' ask "
            "forward1 pick2 confirm2 emit 'b' ask "
            "forward2 pick3 confirm3 emit 'c' ask discard0 = [abc] caller consumed2");
}

TEST(StatefulTrace, Budgets) {
  const std::string a = "hook forward:a did ask ";
  const std::string ab = a + "hook forward:b did ask ";
  const std::string abc = ab + "hook forward:c did ask ";
  EXPECT_EQ(stateful({.budget = 0}), "= []");
  EXPECT_EQ(stateful({.budget = 1}), a + "= [a]");
  EXPECT_EQ(stateful({.budget = 2}), ab + "= [ab]");
  EXPECT_EQ(stateful({.budget = 3}), abc + "= [abc]");
  EXPECT_EQ(stateful({.budget = 4}), abc + "hook forward:d did ask = [abcd]");
}

TEST(StatefulTrace, EveryWayOfStopping) {
  const std::string a = "hook forward:a did ask ";
  EXPECT_EQ(stateful({.script = {0}}), "hook forward:<end> did ask = []");
  EXPECT_EQ(stateful({.script = {1, 0}}), a + "hook forward:<end> did ask = [a]");
  EXPECT_EQ(stateful({.stop_token_ids = {2}}), a + "hook forward:b did ask = [a]");
  EXPECT_EQ(stateful({.refuse_at = 1}), a + "= []");
  EXPECT_EQ(stateful({.refuse_at = 2}), a + "hook forward:b did ask = [a]");
  EXPECT_EQ(stateful({.cancel_at = 1}), a + "! cancelled");
  EXPECT_EQ(stateful({.fail_on = 2}), a + "hook forward:b ! the pass failed");
  EXPECT_EQ(stateful({.stop = {"b"}}),
            "! stop cannot apply to decode_stateful, which gives tokens only");
}

TEST(StatefulTrace, TheHookChoosesTheRow) {
  test::ScriptedModel model(3, {1});
  const std::vector<float> other = {0, 0, 1};
  EXPECT_EQ(decode_stateful(std::ref(model), model.logits(), {.settings = {.max_tokens = 2}},
                            {.on_logits = [&](Logits) { return Logits(other); }}),
            (Tokens{2, 2}));
}

}  // namespace
}  // namespace nextok
