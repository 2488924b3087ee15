// On both runtimes, a sequence outlives what goes wrong around it.

#include <gtest/gtest.h>

#include <thread>

#include "nextok/error.h"
#include "runtime/evaluate.h"
#include "runtime/tiny_gguf.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"

namespace nextok::test {
namespace {

constexpr double kDrift = 2e-3;  // llama.cpp's logits move with the shape of a batch.

class State : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    runtime_ = load(gguf_);
    evaluate(*runtime_, prompt_);
  }

  std::unique_ptr<runtime::Runtime> load(const std::filesystem::path& gguf,
                                         std::size_t context = 600, const std::string& kv = "f32") {
    return runtime::load(gguf, {.threads = 1,
                                .context = context,
                                .sequences = 3,
                                .cancel = &cancel_,
                                .runtime = GetParam(),
                                .kv = kv});
  }

  void expect_holds_the_prompt(std::size_t sequence) {
    ASSERT_EQ(runtime_->length(sequence), prompt_.size());
    const auto fresh = load(gguf_);
    evaluate(*fresh, prompt_);
    EXPECT_LT(distance(evaluate(*runtime_, reply_, sequence), evaluate(*fresh, reply_)), kDrift);
  }

  TinyGguf model_{"llama", "f32"};
  std::filesystem::path gguf_ = model_.write();
  std::vector<Token> prompt_ = random_tokens(70, TinyGguf::kVocabulary, 1);
  std::vector<Token> reply_ = random_tokens(4, TinyGguf::kVocabulary, 2);
  std::atomic<bool> cancel_ = false;
  std::unique_ptr<runtime::Runtime> runtime_;
};

TEST_P(State, DescribesItself) {
  EXPECT_EQ(runtime_->name(), GetParam());
  EXPECT_EQ(runtime_->cache_type(), "f32");
  EXPECT_EQ(runtime_->sequences(), 3);
  EXPECT_EQ(runtime_->context(), 600);
  EXPECT_EQ(runtime_->vocabulary_size(), TinyGguf::kVocabulary);
  constexpr double kBytes = sizeof(float) * 70 * 2 * 2 * 64;
  EXPECT_NEAR(static_cast<double>(runtime_->cache_bytes(0)), kBytes, kBytes * 0.05);
  EXPECT_EQ(runtime_->cache_bytes(1), 0);
}

TEST_P(State, CancellingAtAnyMomentLeavesTheCacheAsItWas) {
  const std::vector<Token> many(500, 1);
  for (int delay = 0; delay < 8; ++delay) {
    std::thread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(delay));
      cancel_ = true;
    });
    EXPECT_THROW(
        for (;;) {
          evaluate(*runtime_, many);
          runtime_->trim(0, prompt_.size());
        },
        Cancelled);
    canceller.join();
    cancel_ = false;
    ASSERT_EQ(runtime_->length(0), prompt_.size());
  }
  expect_holds_the_prompt(0);
}

TEST_P(State, DamagedBytesAreRefused) {
  evaluate(*runtime_, reply_, 1);
  const std::vector<std::byte> saved = runtime_->save(1);
  for (std::size_t at = 0; at < saved.size(); at += 1 + at / 8) {
    std::vector<std::byte> changed = saved;
    changed[at] ^= std::byte{1};
    EXPECT_TRUE(throws<InputError>([&] { runtime_->load(0, changed); }, {"damaged"})) << at;
    changed.assign(saved.data(), saved.data() + at);
    EXPECT_TRUE(throws<InputError>([&] { runtime_->load(0, changed); }, {"damaged"})) << at;
  }
  expect_holds_the_prompt(0);
}

TEST_P(State, AStateThatDoesNotFitIsRefused) {
  const auto refuses = [&](const std::unique_ptr<runtime::Runtime>& other, std::size_t tokens,
                           std::string_view cause) {
    evaluate(*other, std::vector<Token>(tokens, 1));
    return throws<InputError>([&] { runtime_->load(0, other->save(0)); }, {cause});
  };
  TinyGguf deeper("llama", "f32", 32, 3);
  TinyGguf other_heads("llama", "f32");
  other_heads.keys["llama.attention.head_count_kv"] = 1U;
  for (const char* name : {"0.attn_k", "0.attn_v", "1.attn_k", "1.attn_v"}) {
    other_heads.tensors[std::string("blk.") + name + ".weight"].rows = 32;
  }
  const std::string rival = GetParam() == "native" ? "llamacpp" : "native";
  EXPECT_TRUE(refuses(load(gguf_, 600, "f16"), 3, "kv f16"));
  EXPECT_TRUE(refuses(load(deeper.write()), 3, "3 layers"));
  EXPECT_TRUE(refuses(load(other_heads.write()), 3, "saved"));
  EXPECT_TRUE(refuses(load(gguf_, 700), 601, "601"));
  if (runtime::llamacpp::is_built()) {
    EXPECT_TRUE(refuses(runtime::load(gguf_, {.threads = 1, .runtime = rival}), 3, rival));
  }
  expect_holds_the_prompt(0);
}

INSTANTIATE_TEST_SUITE_P(Runtime, State, testing::ValuesIn(built_runtimes()),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace nextok::test
