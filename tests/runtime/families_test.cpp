// Windows, recurrent layers, experts and draft heads keep the native runtime's promises.
// test_families.py compares their logits with transformers'.

#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <thread>

#include "gguf/file.h"
#include "runtime/evaluate.h"
#include "runtime/saved_state.h"
#include "runtime/tiny_family.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test::families_test {
namespace {

using runtime::Feed;
using runtime::Runtime;

std::vector<Token> text_of(std::size_t count, std::uint64_t seed = 1) {
  return random_tokens(count, kTinyVocabulary, seed);
}

std::unique_ptr<Runtime> load(const std::filesystem::path& gguf, runtime::Options options = {}) {
  options.runtime = "native";
  options.sequences = 2;
  return runtime::load(gguf, options);
}

class EachFamily : public testing::TestWithParam<const char*> {
 protected:
  TinyFamily model_{GetParam(), "q8_0"};
  std::filesystem::path gguf_ = model_.write();
};

TEST_P(EachFamily, LogitsDoNotDependOnTheRoute) {
  expect_exact(gguf_, "f16", text_of(400));
  expect_exact(gguf_, "affine4", text_of(150));
}

TEST_P(EachFamily, AffineCachesStayCloseInEveryAttentionLayer) {
  const auto logits = [&](const char* kv) {
    return evaluate(*load(gguf_, {.kv = kv}), text_of(60));
  };
  const double error = distance(logits("affine8"), logits("f32"));
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 0.1);
}

TEST_P(EachFamily, AlwaysGoesBackItsRollbackAndRefusesToGuessFurther) {
  const std::vector<Token> text = text_of(700);
  const LogitRows expected = evaluate(*load(gguf_), text);
  const auto runtime = load(gguf_, {.rollback = 70, .draft_head = true});
  for (const std::size_t count : {100U, 1U, 300U, 1U, 1U, 90U, 65U, 1U}) {
    const std::size_t end = runtime->length(0) + count;
    evaluate(*runtime, std::span(text).subspan(end - count, count));
    runtime->fork(0, 1);
    runtime->trim(1, end - 70);
    ASSERT_EQ(evaluate(*runtime, std::span(text).subspan(end - 70, 1), 1)[0], expected[end - 70]);
  }
  if (const std::size_t shortest = runtime->shortest_trim(0); shortest != 0) {
    EXPECT_TRUE(throws<InputError>([&] { runtime->trim(0, shortest - 1); }, {"cannot be trimmed"}));
    runtime->trim(0, shortest);
    EXPECT_EQ(evaluate(*runtime, std::span(text).subspan(shortest, 1))[0], expected[shortest]);
  } else {
    EXPECT_STREQ(GetParam(), "qwen3moe");
  }
  runtime->trim(0, 0);
  EXPECT_EQ(evaluate(*runtime, std::span(text).first(3))[2], expected[2]);
}

TEST_P(EachFamily, NeverTakesMoreMemoryThanItsPagingSays) {
  const auto runtime = load(gguf_, {.draft_head = true});
  const runtime::Paging paging = runtime->paging().value();
  for (std::size_t step = 0; runtime->length(0) < 1500; ++step) {
    evaluate(*runtime, text_of(step % 5 == 4 ? 300 : 1 + step % 3));
    ASSERT_LE(runtime->cache_bytes(0), paging.total_bytes(runtime->length(0))) << step;
  }
  EXPECT_EQ(paging.own_bytes(1500), paging.own_bytes(1'000'000));
}

TEST_P(EachFamily, ACancelledStepLeavesTheStateAsItWasOrEmpty) {
  std::atomic<bool> cancel = false;
  const auto runtime = load(gguf_, {.threads = 2, .cancel = &cancel, .draft_head = true});
  const std::vector<Token> text = text_of(200);
  const LogitRows expected = evaluate(*load(gguf_), text);
  for (int delay = 0; delay < 12; ++delay) {
    runtime->trim(0, 0);
    evaluate(*runtime, std::span(text).first(190));
    std::thread canceller([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(170 * delay));
      cancel = true;
    });
    EXPECT_THROW(
        for (;;) {
          evaluate(*runtime, text_of(delay % 3 == 0 ? 150 : delay % 3));
          runtime->trim(0, runtime->length(0) > 190 && runtime->shortest_trim(0) <= 190 ? 190 : 0);
        },
        Cancelled);
    canceller.join();
    cancel = false;
    ASSERT_TRUE(runtime->length(0) == 190 || (runtime->length(0) == 0 && delay % 3 == 0));
    EXPECT_EQ(evaluate(*runtime, std::span(text).subspan(runtime->length(0))).back(),
              expected.back());
  }
}

// The checksum is made to fit, as it would in a file that another program wrote.
TEST_P(EachFamily, RefusesASavedStateWhoseLayersDoNotFit) {
  const auto runtime = load(gguf_, {.draft_head = true});
  evaluate(*runtime, text_of(200));
  const std::vector<std::byte> saved = runtime->save(0);
  const std::string label =
      runtime::label_state(*runtime, 4, 64, runtime->has_draft_head() ? " draft head" : "");
  const std::span<const std::byte> inner = runtime::open_state(label, saved);
  const auto load_edited = [&](const std::function<void(std::vector<std::byte>&)>& edit) {
    std::vector<std::byte> bytes(inner.begin(), inner.end());
    edit(bytes);
    runtime->load(1, base::collect(runtime::seal_state(
                         label, {bytes.size(), [&](const base::ByteSink& sink) { sink(bytes); }})));
  };
  load_edited([](auto& /*bytes*/) {});
  EXPECT_EQ(runtime->length(1), 200);
  EXPECT_THROW(load_edited([](auto& bytes) { bytes.pop_back(); }), InputError);
  EXPECT_THROW(load_edited([](auto& bytes) { bytes.emplace_back(); }), InputError);
  for (const std::size_t at : {0U, 1U, 7U}) {
    EXPECT_THROW(load_edited([at](auto& bytes) { bytes[at] ^= std::byte{0x41}; }), InputError);
  }
}

TEST_P(EachFamily, RefusesAKeyOrTensorThatItDoesNotKnow) {
  const auto expect_refusal = [](const std::string& cause,
                                 const std::function<void(TinyFamily&)>& edit) {
    TinyFamily model(GetParam());
    edit(model);
    EXPECT_TRUE(
        throws<InputError>([&] { return load(model.write()); }, {"does not support", cause}));
  };
  const std::string key = std::string(GetParam()) + ".attn_logit_softcapping";
  expect_refusal(key, [&](TinyFamily& model) { model.keys[key] = 50.0F; });
  expect_refusal("blk.1.attn_sinks.weight",
                 [](TinyFamily& model) { model.tensors["blk.1.attn_sinks.weight"] = {}; });
}

TEST_P(EachFamily, NamesAnyTensorOfAnotherShape) {
  for (const auto& [name, tensor] : RandomTensors(model_.tensors)) {
    // These layers of Gemma 4 read another's cache.
    if (GetParam() == std::string("gemma4") && name > "blk.2" &&
        (name.find("attn_k") != std::string::npos || name.find("attn_v") != std::string::npos)) {
      continue;
    }
    ++model_.tensors[name].rows;
    EXPECT_TRUE(throws<InputError>([&] { return load(model_.write()); }, {"the shape", name}));
    model_.tensors[name] = tensor;
  }
}

// Any other size or count is either a model that runs, or a refusal.
TEST_P(EachFamily, SurvivesAnyNumberInAKey) {
  std::size_t refused = 0;
  for (const auto& [key, value] : TinyFamily(GetParam()).keys) {
    for (const std::uint32_t number : {0U, 1U, 3U, 0x7FFFFFFFU}) {
      if (!std::holds_alternative<std::uint32_t>(value)) {
        break;
      }
      model_.keys[key] = number;
      try {
        evaluate(*load(model_.write(), {.context = 64, .draft_head = true}), text_of(5));
      } catch (const InputError&) {
        ++refused;
      }
      model_.keys[key] = value;
    }
  }
  EXPECT_GT(refused, 15);
}

INSTANTIATE_TEST_SUITE_P(Native, EachFamily, testing::ValuesIn(kTinyFamilies),
                         [](const auto& entry) { return entry.param; });

TEST(Gemma, RunsWithTheKeysOfItsImageEncoder) {
  TinyFamily model("gemma3");
  const LogitRows expected = evaluate(*load(model.write()), text_of(3));
  model.keys.insert({{"gemma3.mm.tokens_per_image", 256U}, {"gemma3.vision.block_count", 27U}});
  EXPECT_EQ(evaluate(*load(model.write()), text_of(3)), expected);
}

TEST(Choice, AFileThatNeitherRuntimeWouldFollowIsRefused) {
  for (const char* key : {"prism.hadamard.block_size", "gemma3.rope.global.freq_base"}) {
    TinyFamily model("gemma3");
    model.keys[key] = 1024U;
    EXPECT_TRUE(throws<InputError>([&] { return runtime::load(model.write(), {}); }, {key}));
  }
}

TEST(Choice, AFailedFallbackGivesTheNativeRuntimesReasonToo) {
  TinyFamily model("qwen35");
  model.keys["qwen35.novelty"] = 1U;
  EXPECT_TRUE(throws<InputError>([&] { return runtime::load(model.write(), {.gpu_layers = 0}); },
                                 {"qwen35.novelty", "llama.cpp"}));
}

std::vector<float> draft_after(Runtime& runtime, std::size_t sequence,
                               std::span<const Token> tokens) {
  runtime.begin_drafts(sequence);
  std::span<const float> logits;
  for (const Token token : tokens) {
    logits = runtime.draft(token);
  }
  return {logits.begin(), logits.end()};
}

TEST(DraftHead, GivesTheSameBitsHoweverTheSequenceGotItsTokens) {
  const TinyFamily model("qwen35moe");
  const auto runtime = load(model.write(), {.draft_head = true});
  const std::vector<Token> text = text_of(300);
  const std::vector<Token> drafts = text_of(3, 2);
  EXPECT_TRUE(draft_after(*runtime, 0, drafts).empty());
  const Feed whole = {0, text, 0};
  runtime->forward({&whole, 1});
  const std::vector<float> expected = draft_after(*runtime, 0, drafts);
  ASSERT_EQ(expected.size(), kTinyVocabulary);
  EXPECT_NE(draft_after(*runtime, 0, std::span(drafts).last(1)), expected);
  runtime->trim(0, 0);
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t count = std::min(1 + at % 7, text.size() - at);
    const std::array<Feed, 2> both = {{{0, drafts, 1}, {1, std::span(text).subspan(at, count), 1}}};
    runtime->forward(both);
    draft_after(*runtime, 1, drafts);
    evaluate(*runtime, drafts, 1);
    runtime->trim(1, at += count);
  }
  EXPECT_EQ(draft_after(*runtime, 1, drafts), expected);
  runtime->load(0, runtime->save(1));
  EXPECT_EQ(draft_after(*runtime, 0, drafts), expected);
}

TEST(Experts, ThatNoTokenChoosesAreNotRead) {
  TinyFamily model("qwen3moe");
  for (auto& [name, tensor] : model.tensors) {
    if (name.ends_with("ffn_gate_inp.weight")) {
      tensor.deviation = 0;  // All tie, so the first two win.
    }
  }
  const std::filesystem::path gguf = model.write();
  const LogitRows expected = evaluate(*load(gguf), text_of(20));
  std::fstream file(gguf, std::ios::in | std::ios::out | std::ios::binary);
  const gguf::File layout(gguf);
  for (const gguf::Tensor& tensor : layout.tensors()) {
    if (tensor.name.ends_with("_exps.weight")) {
      const std::string not_numbers(tensor.bytes / 6 * 4, '\xFF');
      file.seekp(static_cast<std::streamoff>(tensor.offset + tensor.bytes / 6 * 2)) << not_numbers;
    }
  }
  file.close();
  EXPECT_EQ(evaluate(*load(gguf), text_of(20)), expected);
}

}  // namespace
}  // namespace nextok::test::families_test
