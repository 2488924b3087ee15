#include <gtest/gtest.h>

#include <fstream>
#include <ostream>

#include "engine/replies.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"
#include "support/random.h"
#include "support/scratch_folder.h"

namespace nextok::test {
namespace {

struct Kind {
  std::string name;
  std::string architecture;
  std::string runtime;

  friend std::ostream& operator<<(std::ostream& out, const Kind& kind) { return out << kind.name; }
};

EngineOptions small(const std::string& runtime = "native") {
  return {.runtime = runtime, .kv = "f32", .threads = 1, .context = 512, .parallel = 2};
}

Request sampled(const Engine& engine, std::string_view text, std::int64_t max_tokens) {
  Request request = engine.request(text);
  request.sampling = {.temperature = 1, .top_k = 4, .repetition_penalty = 1.1, .seed = 3};
  request.settings = {
      .max_tokens = max_tokens, .ignore_eos = true, .logprob_level = LogprobLevel::tokens};
  request.draft = DraftOptions{.source = DraftSource::none};
  return request;
}

std::string typed_text(std::size_t size) {
  Random random(1);
  std::string text;
  while (text.size() < size) {
    text += random.one_of({" a", " a", "b", "c", " ", "de"});
  }
  return text.substr(0, size);
}

// On llama.cpp the last bits of a logit depend on the shape of the batch.
testing::AssertionResult close_reply(const Reply& got, const Reply& wanted) {
  if (got.tokens != wanted.tokens) {
    return same_reply(got, wanted);
  }
  for (std::size_t index = 0; index < got.tokens.size(); ++index) {
    const auto logprob = [&](const Reply& reply) {
      return reply.logprobs.value().tokens[index].raw.logprob;
    };
    if (std::abs(logprob(got) - logprob(wanted)) > 1e-3) {
      return testing::AssertionFailure() << logprob(got) << " is not " << logprob(wanted);
    }
  }
  return testing::AssertionSuccess();
}

class TinyEngine : public testing::TestWithParam<Kind> {
 protected:
  [[nodiscard]] Engine open(const std::string& draft_model = "") const {
    EngineOptions options = small(GetParam().runtime);
    options.draft_model = draft_model;
    return Engine(model_.path().string(), options);
  }

  [[nodiscard]] Reply from_cold(const Request& request) const { return open().generate(request); }

 private:
  TinyModel model_{GetParam().architecture};
};

TEST_P(TinyEngine, ScoresACachedPromptAsItScoredTheReply) {
  const Engine engine = open();
  Request request = sampled(engine, typed_text(40), 150);
  const Reply reply = engine.generate(request);
  const std::size_t first = request.prompt.size() - 1;
  request.prompt.insert(request.prompt.end(), reply.tokens.begin(), reply.tokens.end());
  request.prompt_logprobs = 1;
  request.settings.max_tokens = 0;
  const PromptLogprobs scores = engine.generate(request).prompt_logprobs;
  ASSERT_EQ(scores->size(), request.prompt.size() - 1);
  for (std::size_t index = 0; index < reply.tokens.size(); ++index) {
    EXPECT_NEAR((*scores)[first + index].logprob, reply.logprobs.value().tokens[index].raw.logprob,
                1e-3);
  }
}

TEST_P(TinyEngine, EvaluatesAtMost16TokensForAKeystroke) {
  const Engine engine = open();
  const std::string text = typed_text(400);
  std::size_t typed = 300;
  for (int key = 0; key < 100; ++key) {
    typed += key < 30 || key >= 80 ? 1 : -std::size_t{1};
    Request request = sampled(engine, text.substr(0, typed), 12);
    request.settings.token_healing = true;
    const std::uint64_t before = engine.counters().evaluated_tokens;
    Sequence sequence = started(engine, request, 1);
    EXPECT_TRUE(key == 0 || engine.counters().evaluated_tokens - before <= 16) << key;
    const Reply reply = sequence.run();
    if (key % 9 == 0) {
      ASSERT_TRUE(close_reply(reply, from_cold(request))) << key;
    }
  }
}

TEST_P(TinyEngine, RebuildsItsStateAfterARejectedDraft) {
  const TinyModel drafter(GetParam().architecture, {{"general.name", "the same weights"}});
  const Engine engine = open(drafter.path());
  Request request = sampled(engine, typed_text(60), 60);
  const Reply plain = from_cold(request);
  for (const std::size_t length : {1U, 3U, 8U}) {
    request.draft = fixed_drafts(DraftSource::model, length);
    const Reply reply = engine.generate(request, 2).front();
    EXPECT_TRUE(close_reply(reply, plain));
    EXPECT_GT(reply.accepted, 0);
    EXPECT_LT(reply.accepted, reply.drafted);
    // It goes back to the window's start, and never to the prompt's.
    EXPECT_LE(reply.evaluated_tokens,
              request.prompt.size() + 2 * reply.tokens.size() + reply.drafted);
  }
}

TEST_P(TinyEngine, ContinuesFromASnapshotAndReusesIt) {
  const Engine engine = open();
  const Request request = sampled(engine, typed_text(100), 20);
  Sequence original = started(engine, request, 7);
  const TemporaryFile file;
  original.save(file.path());

  const Engine other = open();
  Sequence restored = other.sequence();
  restored.restore(file.path());
  const Reply reply = restored.run();
  EXPECT_EQ(other.counters().evaluated_tokens, 13);
  const Reply wanted = original.run();
  EXPECT_TRUE(GetParam().runtime == "native" ? same_reply(reply, wanted)
                                             : close_reply(reply, wanted));

  restored = open().sequence();
  restored.restore(file.path());
  restored.feed(request);
  const Reply again = restored.run();
  EXPECT_TRUE(close_reply(again, wanted));
  EXPECT_GE(again.cached_tokens, request.prompt.size() - 8);
}

std::vector<Kind> built_kinds() {
  std::vector<Kind> kinds = {{"Native", "llama", "native"},
                             {"LlamaCpp", "llama", "llamacpp"},
                             {"SlidingWindow", "gemma2", "llamacpp"},
                             {"Hybrid", "lfm2", "llamacpp"},
                             {"Recurrent", "mamba", "llamacpp"}};
  kinds.resize(has_llama_cpp() ? kinds.size() : 1);
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(Model, TinyEngine, testing::ValuesIn(built_kinds()),
                         [](const auto& entry) { return entry.param.name; });

TEST(Engine, AppliesTheModelsSettingsWhereARequestGivesNone) {
  const TinyModel model("llama", {{"general.sampling.temp", 1.5F}, {"general.sampling.top_k", 9U}});
  const Engine engine(model.path().string(), small());
  Request request = engine.request("b");
  EXPECT_EQ(request.sampling, (SamplingSettings{.temperature = 1.5, .top_k = 9}));
  request.settings = {.max_tokens = 20, .ignore_eos = true};
  const Reply reply = engine.generate({.prompt = request.prompt, .settings = request.settings});
  request.sampling->seed = reply.seed;
  EXPECT_TRUE(same_reply(engine.generate(request), reply));
}

TEST(Engine, ParsesSpecialTokensOnlyOnRequest) {
  const Engine engine(TinyModel().path().string(), small());
  EXPECT_EQ(engine.tokenize("</s>", {.parse_special = true}), (std::vector{kBos, kEos}));
  EXPECT_GE(engine.tokenize("</s>", {.add_bos = false}).size(), 4);
}

TEST(Engine, RefusesOptionsByName) {
  const TinyModel model;
  const auto refuses = [&](const EngineOptions& options, std::string_view part) {
    return throws<InputError>([&] { return Engine(model.path().string(), options); }, {part});
  };
  EXPECT_TRUE(refuses({.parallel = 0}, "parallel"));
  EXPECT_TRUE(refuses({.prefill_chunk = 0}, "prefill_chunk"));
  EXPECT_TRUE(refuses({.draft = {.tokens = 65}}, "draft_tokens"));
  EXPECT_TRUE(refuses({.draft = {.source = DraftSource::model}}, "draft_model"));
}

TEST(Snapshot, IsRefusedByAModelThatDiffersInOneWeightOrByAnotherCache) {
  const TinyModel model;
  const Engine engine(model.path().string(), small());
  const std::vector<std::byte> saved = started(engine, sampled(engine, "b", 5), 2).save();
  const auto refuses = [&](const TinyModel& other, const EngineOptions& options,
                           std::initializer_list<std::string_view> parts) {
    Sequence sequence = Engine(other.path().string(), options).sequence();
    return throws<SnapshotError>([&] { sequence.restore(saved); }, parts);
  };
  const TinyModel tuned;
  std::fstream(tuned.path(), std::ios::in | std::ios::out | std::ios::binary)
      .seekp(-10000, std::ios::end)
      .write("\1\2", 2);
  EXPECT_TRUE(refuses(tuned, small(), {"another model"}));
  if (has_llama_cpp()) {
    EXPECT_TRUE(refuses(model, small("llamacpp"), {"runtime", "native", "llamacpp"}));
  }
  EXPECT_TRUE(refuses(model, {.threads = 1}, {"cache type", "f32", "f16"}));
}

TEST(Snapshot, IsRefusedByASplitModelThatDiffersInALaterPart) {
  const ScratchFolder folder;
  const std::vector<std::string> parts =
      write_split(TinyModel().path(), tiny_metadata(), folder / "tiny", 2);
  const auto open = [&] { return Engine(parts[0], small("auto")); };
  const std::vector<std::byte> saved = started(open(), {.prompt = {kBos, kLetterB}}, 0).save();
  open().sequence().restore(saved);
  std::fstream(parts[1], std::ios::in | std::ios::out | std::ios::binary)
      .seekp(-10000, std::ios::end)
      .write("\1\2", 2);
  EXPECT_TRUE(throws<SnapshotError>([&] { open().sequence().restore(saved); }, {"another model"}));
}

// The file was saved after 4 tokens of this request. Never write it again: if this fails, either
// the format has broken or the tiny model has changed.
TEST(Snapshot, OfVersion1StillOpens) {
  const Engine engine(TinyModel().path().string(), small());
  Sequence restored = engine.sequence();
  restored.restore(std::filesystem::path(NEXTOK_TEST_FOLDER) / "version1.snapshot");
  const Reply reply = restored.run();
  EXPECT_EQ(reply.evaluated_tokens, 8);
  const Engine fresh(TinyModel().path().string(), small());
  EXPECT_TRUE(close_reply(reply, fresh.generate(sampled(fresh, "b a b", 12))));
}

TEST(Snapshot, FromLlamaCppGoesOnNativelyWithItsCacheEvaluatedAgain) {
  SKIP_WITHOUT_LLAMA_CPP();
  const TinyModel model;
  const Engine before(model.path().string(), small("llamacpp"));
  const Request request = sampled(before, "b a b", 12);
  const std::vector<std::byte> saved = started(before, request, 4).save();
  const Engine after(model.path().string(), small());
  Sequence restored = after.sequence();
  restored.restore(saved);
  EXPECT_EQ(after.counters().evaluated_tokens, request.prompt.size() + 3);
  const Reply reply = restored.run();
  const Reply native = Engine(model.path().string(), small()).generate(request);
  EXPECT_TRUE(close_reply(reply, native));
  // The four picks that were saved keep llama.cpp's logprobs, and the rest are exact.
  EXPECT_EQ(reply.logprobs.value().tokens.back(), native.logprobs.value().tokens.back());
  EXPECT_TRUE(throws<SnapshotError>(
      [&] { Engine(model.path().string(), {}).sequence().restore(saved); }, {"cache type"}));
}

// The first release ran split models on llama.cpp, and saved this after a reply of 4 tokens to
// "b a b". Never write it again.
TEST(Snapshot, OfVersion1FromLlamaCppOpensNatively) {
  const ScratchFolder folder;
  const Engine engine(write_split(TinyModel().path(), tiny_metadata(), folder / "tiny", 2)[0],
                      small("auto"));
  ASSERT_EQ(engine.info().runtime, "native");
  Sequence restored = engine.sequence();
  restored.restore(std::filesystem::path(NEXTOK_TEST_FOLDER) / "version1-llamacpp.snapshot");
  const Reply reply = restored.run();
  EXPECT_EQ(reply.seed, 3);
  EXPECT_EQ(reply.tokens, (std::vector<Token>{134, 20, 206, 75}));
  const std::vector<Token> tokens = restored.tokens();
  EXPECT_EQ(tokens.size(), engine.tokenize("b a b").size() + 4);
  EXPECT_EQ(engine.prefill({.prompt = tokens}).cached_tokens, tokens.size() - 1);
}

}  // namespace
}  // namespace nextok::test
