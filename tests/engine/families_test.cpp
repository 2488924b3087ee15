// The engine on native models that forget old tokens, and with a draft head.

#include <gtest/gtest.h>

#include "engine/replies.h"
#include "runtime/tiny_family.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"
#include "support/random.h"

namespace nextok::test::families_test {
namespace {

constexpr std::array kModes = {DraftMode::match, DraftMode::coupled, DraftMode::rejection};

Engine open(const std::filesystem::path& gguf, EngineOptions options = {}) {
  options.threads = 1;
  options.gpu_layers = 0;
  return Engine(gguf.string(), options);
}

// Printable bytes, after `start`.
std::vector<Token> longer(std::vector<Token> start, std::size_t count, std::uint64_t seed) {
  Random random(seed);
  while (count-- != 0) {
    start.push_back(kFirstByte + 'c' + static_cast<Token>(random.below(20)));
  }
  return start;
}

Request sampled(std::vector<Token> prompt, std::int64_t max_tokens) {
  return {.prompt = std::move(prompt),
          .sampling = SamplingSettings{.temperature = 3, .seed = 3},
          .settings = {.max_tokens = max_tokens,
                       .ignore_eos = true,
                       .logprob_level = LogprobLevel::tokens},
          .draft = DraftOptions{.source = DraftSource::none}};
}

class ForgetfulModel : public testing::TestWithParam<const char*> {
 protected:
  // Checks the reply against that of a new engine, and gives how many prompt tokens it evaluated.
  std::size_t evaluated_for(const Request& request) {
    reply_ = engine_.generate(request);
    EXPECT_TRUE(same_reply(reply_, open(gguf_).generate(request)));
    return request.prompt.size() - reply_.cached_tokens;
  }

  TinyFamily model_{GetParam()};
  std::filesystem::path gguf_ = model_.write();
  Engine engine_ = open(gguf_);
  Reply reply_;
};

TEST_P(ForgetfulModel, EvaluatesOnlyTheChangedTokensOfAKeystroke) {
  std::vector<Token> text = longer({}, 400, 1);
  evaluated_for(sampled(text, 12));
  for (std::size_t key = 0; key < 100; ++key) {
    if (key < 40 || key >= 80) {
      text = longer(text, 1, key);
    } else {
      text.pop_back();
    }
    Request request = sampled(text, key % 7 == 0 ? 12 : 1);
    request.settings.token_healing = true;
    const Reply reply = engine_.generate(request);
    ASSERT_GE(reply.cached_tokens + 3, text.size()) << key;
    if (key % 21 == 0) {
      ASSERT_TRUE(same_reply(reply, open(gguf_).generate(request))) << key;
    }
  }
}

TEST_P(ForgetfulModel, EvaluatesABoundedPartOfALongTextWhileDeleting) {
  std::vector<Token> text = longer({}, 1200, 1);
  const auto keystroke = [&] {
    Request request = sampled(text, 1);
    request.settings.token_healing = true;
    return text.size() - engine_.generate(request).cached_tokens;
  };
  keystroke();
  for (std::size_t key = 0; key < 500; ++key) {
    if (key < 150) {
      text = longer(text, 1, key);
    } else {
      text.pop_back();
    }
    ASSERT_LE(keystroke(), 256 + 3) << key;
  }
}

TEST_P(ForgetfulModel, KeepsAFewTurnsOfAChatWithShortReplies) {
  std::vector<Token> chat;
  std::size_t bytes_after_six = 0;
  for (std::size_t turn = 0; turn < 12; ++turn) {
    const std::size_t before = chat.size();
    engine_.generate(sampled(longer(chat, 140, turn + 100), 5));
    // The user edits that message.
    const Reply reply = engine_.generate(sampled(chat = longer(chat, 140, turn), 5));
    ASSERT_GE(reply.cached_tokens + 1, before) << turn;
    chat.insert(chat.end(), reply.tokens.begin(), reply.tokens.end());
    bytes_after_six = turn == 5 ? engine_.counters().cache_bytes : bytes_after_six;
  }
  EXPECT_LT(engine_.counters().cache_bytes, 2 * bytes_after_six);
}

TEST_P(ForgetfulModel, KeepsThePromptsEndThroughALongReply) {
  std::vector<Token> chat = longer({}, 300, 1);
  evaluated_for(sampled(chat, 400));
  EXPECT_EQ(evaluated_for(sampled(chat, 400)), 1);
  // A template rewrites the end of the prompt, and leaves out the reply's reasoning.
  chat.resize(chat.size() - 5);
  EXPECT_EQ(evaluated_for(sampled(chat = longer(chat, 100, 2), 300)), 100);
  chat.insert(chat.end(), reply_.tokens.begin(), reply_.tokens.end());
  EXPECT_EQ(evaluated_for(sampled(longer(chat, 10, 3), 5)), 11);
}

TEST_P(ForgetfulModel, KeepsAPrefixOnceTwoPromptsHaveSharedIt) {
  const std::vector<Token> system = longer({}, 333, 1);
  const auto question = [&](Token first) {
    std::vector<Token> prompt = system;
    prompt.push_back(first);
    return sampled(longer(prompt, 599, 2), 3);
  };
  evaluated_for(question(10));
  evaluated_for(question(11));
  for (const Token first : {12, 13, 14}) {
    EXPECT_EQ(evaluated_for(question(first)), 600);
  }
}

TEST_P(ForgetfulModel, GivesOneTextWithDraftsInBatchesAndWithLittleMemory) {
  const TinyFamily twin(GetParam(), "q8_0");
  Request request = sampled(longer({}, 150, 1), 120);
  const std::vector<Reply> plain = engine_.generate(request, 3);
  const Engine drafting = open(gguf_, {.draft_model = twin.write().string()});
  for (const std::size_t length : {1U, 5U, 64U}) {
    request.draft = fixed_drafts(DraftSource::model, length, DraftMode::coupled);
    const std::vector<Reply> replies = drafting.generate(request, 3);
    for (std::size_t choice = 0; choice < 3; ++choice) {
      EXPECT_TRUE(same_reply(replies[choice], plain[choice]));
      // A rejected draft costs its own row, and nothing is evaluated again.
      EXPECT_LE(replies[choice].evaluated_tokens,
                150 + 120 + replies[choice].drafted - replies[choice].accepted);
    }
    EXPECT_GT(replies[0].accepted, 0);
  }
  request.draft = DraftOptions{.source = DraftSource::none};
  const std::size_t memory = engine_.counters().cache_bytes / 3;
  const Engine small = open(gguf_, {.cache_memory = memory});
  EXPECT_TRUE(same_reply(small.generate(request, 3).back(), plain.back()));
  EXPECT_LE(small.counters().cache_bytes, memory);
}

TEST_P(ForgetfulModel, ContinuesFromASnapshotWithNothingEvaluatedAgain) {
  const Request request = sampled(longer({}, 300, 1), 40);
  Sequence original = started(engine_, request, 10);
  const Engine other = open(gguf_);
  Sequence restored = other.sequence();
  restored.restore(original.save());
  EXPECT_TRUE(same_reply(restored.run(), original.run()));
  EXPECT_EQ(other.counters().evaluated_tokens, 30);
}

TEST_P(ForgetfulModel, GoesBackForABannedStringOfAnyLength) {
  Request request = sampled(longer({}, 150, 1), 200);
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    request.sampling->logit_bias.push_back({kFirstByte + letter, 100});
  }
  const std::string free = engine_.generate(request).text;
  for (const std::size_t length : {5U, 150U}) {
    request.settings.banned_strings = {free.substr(20, length)};
    const Reply reply = engine_.generate(request);
    EXPECT_EQ(reply.text.substr(0, 20), free.substr(0, 20));
    EXPECT_NE(reply.text[20], free[20]);
    // A new engine that is given the tokens so far has the same row.
    Request prefixed = sampled(request.prompt, 1);
    prefixed.prompt.insert(prefixed.prompt.end(), reply.tokens.begin(), reply.tokens.begin() + 21);
    prefixed.sampling = request.sampling;
    EXPECT_EQ(open(gguf_).generate(prefixed).logprobs->tokens[0].raw,
              reply.logprobs->tokens[21].raw);
    EXPECT_TRUE(length > 64 || reply.evaluated_tokens <= 200 + length + 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Native, ForgetfulModel, testing::Values("gemma4", "lfm2", "qwen35"),
                         [](const auto& entry) { return entry.param; });

TEST(Snapshot, OfAHybridThatRanOnLlamaCppOpensNatively) {
  SKIP_WITHOUT_LLAMA_CPP();
  const TinyModel model("lfm2");
  const Request request = sampled(longer({}, 40, 1), 12);
  const Engine before = open(model.path(), {.runtime = "llamacpp"});
  const Engine after = open(model.path());
  ASSERT_EQ(after.info().runtime, "native");
  Sequence restored = after.sequence();
  restored.restore(started(before, request, 4).save());
  EXPECT_EQ(restored.run().tokens, open(model.path()).generate(request).tokens);
}

class WithDraftHead : public testing::Test {
 protected:
  // Keeps the head's tensors or the model's. A head's own file also has the embedding and the norm.
  static const std::filesystem::path& write_part(TinyFamily& model, bool head) {
    std::erase_if(model.tensors, [&](const auto& entry) {
      return entry.first.starts_with("blk.") && entry.first.starts_with("blk.4.") != head;
    });
    if (!head) {
      model.keys.erase("qwen35.nextn_predict_layers");
      model.keys["qwen35.block_count"] = 4U;
    }
    return model.write();
  }

  TinyFamily model_{"qwen35"};
  std::filesystem::path gguf_ = model_.write();
  Engine engine_ = open(gguf_);
  Request request_ = sampled(longer({}, 70, 1), 100);
};

TEST_F(WithDraftHead, IsTheDefaultAndLeavesTheTextAsItIs) {
  EXPECT_EQ(engine_.info().draft.source, DraftSource::mtp);
  const std::vector<Reply> plain =
      open(gguf_, {.draft = {.source = DraftSource::none}}).generate(request_, 3);
  for (const DraftMode mode : {DraftMode::match, DraftMode::coupled}) {
    request_.draft = fixed_drafts(DraftSource::mtp, 3, mode);
    const std::vector<Reply> replies = engine_.generate(request_, 3);
    for (std::size_t choice = 0; choice < 3; ++choice) {
      EXPECT_TRUE(same_reply(replies[choice], plain[choice]));
      EXPECT_GT(replies[choice].drafted, 100);
    }
  }
}

TEST_F(WithDraftHead, DraftsOnAfterABannedString) {
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    request_.sampling->logit_bias.push_back({kFirstByte + letter, 100});
  }
  const std::string free = engine_.generate(request_).text;
  for (const std::size_t length : {4U, 80U}) {
    request_.settings.banned_strings = {free.substr(10, length)};
    request_.draft = DraftOptions{.source = DraftSource::none};
    const Reply plain = engine_.generate(request_);
    EXPECT_NE(plain.text, free);
    request_.draft = fixed_drafts(DraftSource::mtp);
    EXPECT_TRUE(same_reply(engine_.generate(request_), plain));
  }
}

TEST_F(WithDraftHead, GivesOneTextUnderRejectionAloneInABatchAndAfterARestore) {
  request_.draft = fixed_drafts(DraftSource::mtp, 3, DraftMode::rejection);
  const Reply alone = engine_.generate(request_);
  EXPECT_GT(alone.accepted, 0);
  EXPECT_TRUE(same_reply(open(gguf_, {.parallel = 2}).generate(request_, 5).front(), alone));
  Sequence restored = open(gguf_).sequence();
  restored.restore(started(engine_, request_, 20).save());
  EXPECT_TRUE(same_reply(restored.run(), alone));
}

TEST_F(WithDraftHead, ASnapshotOpensWithOrWithoutIt) {
  const Engine without = open(gguf_, {.draft = {.source = DraftSource::lookup}});
  const Reply expected = without.generate(request_);
  Sequence restored = engine_.sequence();
  restored.restore(started(without, request_, 20).save());
  EXPECT_TRUE(same_reply(restored.run(), expected));
  for (const DraftMode mode : kModes) {
    request_.draft = fixed_drafts(DraftSource::mtp, 3, mode);
    const std::vector<std::byte> saved = started(engine_, request_, 20).save();
    restored = without.sequence();
    if (mode == DraftMode::rejection) {
      EXPECT_TRUE(throws<SnapshotError>([&] { restored.restore(saved); }, {"draft head"}));
    } else {
      restored.restore(saved);
      EXPECT_TRUE(same_reply(restored.run(), expected));
    }
  }
}

TEST_F(WithDraftHead, ComesFromAFileOfItsOwnOrIsRefusedByName) {
  TinyFamily trunk_model("qwen35");
  TinyFamily head_model("qwen35");
  const std::filesystem::path trunk = write_part(trunk_model, false);
  const std::string head = write_part(head_model, true).string();
  EXPECT_EQ(open(trunk).info().draft.source, DraftSource::lookup);
  const Engine engine = open(trunk, {.draft_model = head});
  EXPECT_EQ(engine.info().draft.source, DraftSource::mtp);
  const Reply plain = engine.generate(request_);
  request_.draft = fixed_drafts(DraftSource::mtp);
  const Reply reply = engine.generate(request_);
  EXPECT_TRUE(same_reply(reply, plain));
  EXPECT_GT(reply.drafted, 100);

  EXPECT_TRUE(
      throws<SettingError>([&] { return open(trunk).generate(request_); }, {"mtp", "no head"}));
  EXPECT_TRUE(throws<SettingError>(
      [&] { return open(trunk, {.draft = {.source = DraftSource::mtp}}); }, {"mtp", "no head"}));
  EXPECT_TRUE(throws<InputError>([&] { return open(head); }, {"only a draft head"}));
  EXPECT_TRUE(
      throws<InputError>([&] { return open(TinyFamily("lfm2").write(), {.draft_model = head}); },
                         {"for another model"}));
}

}  // namespace
}  // namespace nextok::test::families_test
