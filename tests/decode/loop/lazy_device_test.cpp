// decode() on a runtime that builds a graph, picks for itself and keeps tokens to itself.

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok::lazy_device_test {
namespace {

using test::Tokens;

constexpr std::size_t kSize = 8;

class LazyDevice final : public Executor {
 public:
  // A handle is the index of the node that computes it. Node 0 is the prompt's row.
  LazyDevice() { nodes_.push_back({.row = test::hashed_row({}, kSize)}); }

  [[nodiscard]] bool picks_on_device() const override { return true; }

  TokenHandle schedule_pick(LogitsHandle logits, PickState& state) override {
    if (!history_) {
      history_ = state.history();
    }
    // All that it takes from the host is uploaded now, long before the pick runs.
    const TokenMask mask = state.mask(kSize);
    return add<TokenHandle>([this, logits, sampler = state.sampler(),
                             words = std::vector(mask.begin(), mask.end())](Node& node) {
      node.token = sampler.pick(at(logits).row, {.history = &*history_, .mask = words});
      history_->push(node.token);
    });
  }

  LogitsHandle schedule_forward(TokenHandle token) override {
    unread_tokens_fed += at(token).read ? 0 : 1;
    const auto handle = add<LogitsHandle>([this, token](Node& node) {
      cache.push_back(at(token).token);
      node.row = test::hashed_row(cache, kSize);
    });
    at(handle).is_pass = true;
    return handle;
  }

  Picked confirm(TokenHandle token) override {
    run_through(static_cast<std::size_t>(token));
    at(token).read = true;
    return {.token = at(token).token};
  }

  // Like a GPU queue, it cannot take back a pass. The picks need not run.
  std::size_t discard() noexcept override {
    while (nodes_.size() > done_ && !nodes_.back().is_pass) {
      nodes_.pop_back();
    }
    return 0;
  }

  void drain() override {
    ++drains;
    run_through(nodes_.size() - 1);
  }

  Tokens cache;
  int unread_tokens_fed = 0;
  int drains = 0;

 private:
  struct Node {
    std::function<void(Node&)> compute = {};
    std::vector<float> row = {};
    Token token = -1;
    bool is_pass = false;
    bool read = false;
  };

  template <class Handle>
  Node& at(Handle handle) {
    return nodes_.at(static_cast<std::size_t>(handle));
  }

  template <class Handle>
  Handle add(std::function<void(Node&)> compute) {
    nodes_.push_back({.compute = std::move(compute)});
    return Handle{nodes_.size() - 1};
  }

  void run_through(std::size_t last) {
    for (; done_ <= last; ++done_) {
      nodes_[done_].compute(nodes_[done_]);
    }
  }

  std::vector<Node> nodes_;
  std::size_t done_ = 1;
  std::optional<History> history_;
};

DecodeRequest request_for(std::uint64_t seed, bool constrained) {
  DecodeRequest request = {.prompt = {3},
                           .sampling = {.temperature = 1, .presence_penalty = 1, .seed = seed},
                           .settings = {.max_tokens = 12, .stop = {"ba"}},
                           .vocabulary = test::letters(kSize)};
  if (constrained) {
    request.constraints = {std::make_shared<test::NoRepeat>()};
    request.settings.min_tokens = 4;
  }
  return request;
}

TEST(LazyDevice, GivesTheHostsReplyAndFeedsTokensThatTheHostHasNotRead) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const bool constrained = seed % 2 == 0;
    const DecodeResult host =
        test::decode_inline(test::HashedModel(kSize), request_for(seed, constrained));
    LazyDevice device;
    const DecodeResult result = decode(device, LogitsHandle{0}, request_for(seed, constrained));
    EXPECT_EQ(result.tokens, host.tokens);
    EXPECT_EQ(result.text, host.text);
    EXPECT_EQ(result.finish_reason, host.finish_reason);
    EXPECT_EQ(device.drains, 0);

    device.drain();
    EXPECT_EQ(result.consumed, device.cache.size());
    EXPECT_LE(result.consumed, host.consumed + 1);
    EXPECT_EQ(device.unread_tokens_fed, std::max(static_cast<int>(result.consumed) - 1, 0));
  }
}

TEST(LazyDevice, LogprobsThatItDoesNotGiveAreAnError) {
  LazyDevice device;
  EXPECT_TRUE(test::throws<SettingError>(
      [&] {
        return decode(device, LogitsHandle{0},
                      {.settings = {.logprob_level = LogprobLevel::summary}});
      },
      {"logprob_level"}));
}

TEST(LazyDevice, StopAtLikelyEndIsRefused) {
  LazyDevice device;
  DecodeRequest request = request_for(0, false);
  request.settings.stop_at_likely_end = true;
  EXPECT_TRUE(test::throws<SettingError>([&] { return decode(device, LogitsHandle{0}, request); },
                                         {"stop_at_likely_end", "device"}));
}

}  // namespace
}  // namespace nextok::lazy_device_test
