// Drafts together with everything else that shapes a reply.

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "engine/replies.h"
#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/random.h"

namespace nextok::test::drafts_test {
namespace {

constexpr std::size_t kContext = 112;

constexpr const char* kTemplate =
    "{{ bos_token }}{% for t in tools or [] %}{{ t.function.name }}{% endfor %}"
    "{% for m in messages %}{{ m.content }}{% for t in m.tool_calls or [] %}"
    "<tool_call>{{ t.function | tojson }}</tool_call>{% endfor %}{{ eos_token }}{% endfor %}"
    "{% if think %}<think>{% endif %}";

constexpr std::array<const char*, 5> kOptions = {
    R"({"chat_template_kwargs": {"think": true}, "reasoning_budget": 9})",
    R"({"chat_template_kwargs": {"think": true}, "reasoning_budget": 5, "show_schema": false,
        "json_schema": {"type": "array", "items": {"type": "string", "maxLength": 4}}})",
    R"({"tool_choice": "required", "tools": [{"type": "function", "function": {"name": "f",
        "parameters": {"type": "object", "properties": {"a": {"enum": ["a", "ab"]}}}}}]})",
    R"({"tool_choice": "none", "tools": [{"type": "function", "function": {"name": "f"}}]})",
    R"({"grammar": "root ::= (\"a\" [ab]{1,3} \",\")+"})"};

// The bias keeps replies to a few tokens, so that they repeat themselves.
SamplingSettings random_sampling(Random& random) {
  SamplingSettings sampling = {.temperature = random.one_of({0.0, 0.5, 1.0}),
                               .top_k = random.one_of({0, 3}),
                               .seed = random.bits(),
                               .draw = random.one_of({Draw::cdf, Draw::gumbel})};
  for (const char byte : std::string_view("a,\"}")) {
    sampling.logit_bias.push_back({kFirstByte + byte, 9});
  }
  if (random.one_in(2)) {
    sampling.dry_multiplier = random.one_of({0.0, 0.1});
    sampling.top_n_sigma = random.one_of({-1.0, 2.0});
    sampling.typical_p = random.one_of({1.0, 0.9});
    sampling.xtc_probability = random.one_of({0.0, 0.3});
    sampling.dynatemp_range = random.one_of({0.0, 0.4});
  }
  return sampling;
}

class DraftsInAChat : public testing::Test {
 public:
  // Replies have no budget, and many fill the context.
  [[nodiscard]] Request random_request(std::size_t round) const {
    Random random(round);
    const std::vector<ChatMessage> messages = {
        {.role = "user", .content = R"(aa,["a"]<tool_call>{"name": "f", "a"})"}};
    Request request = chat.turn(messages, kOptions.at(round % kOptions.size())).request;
    request.sampling = random_sampling(random);
    request.settings = {.logprob_level = LogprobLevel::tokens, .top_logprobs = 2};
    request.draft = DraftOptions{.source = DraftSource::none};
    return request;
  }

  // Goes through a snapshot after a few tokens, which may be in the middle of a window.
  [[nodiscard]] Reply resumed(const Request& request, std::size_t tokens) const {
    Sequence restored = engine.sequence();
    restored.restore(started(engine, request, tokens).save(), request.constraints);
    return restored.run();
  }

  TinyModel file{"llama", {{"tokenizer.chat_template", kTemplate}}};
  TinyModel drafter{"llama", {{"llama.attention.layer_norm_rms_epsilon", 0.5F}}};
  Engine engine{file.path().string(),
                {.runtime = "native",
                 .threads = 1,
                 .context = kContext,
                 .draft_model = drafter.path().string()}};
  Chat chat{engine};
};

TEST_F(DraftsInAChat, MatchAndCoupledLeaveTheReplyAsItWas) {
  std::size_t accepted = 0;
  std::size_t drafted = 0;
  std::size_t full = 0;
  for (std::size_t round = 0; round < 20; ++round) {
    Request request = random_request(round);
    const Reply plain = engine.generate(request);
    full += plain.prompt_tokens + plain.tokens.size() == kContext ? 1U : 0U;
    for (const DraftOptions& draft :
         {fixed_drafts(DraftSource::lookup, 8), fixed_drafts(DraftSource::model),
          fixed_drafts(DraftSource::model, 8, DraftMode::coupled)}) {
      request.draft = draft;
      const Reply reply = resumed(request, plain.tokens.size() / 2);
      EXPECT_TRUE(same_reply(reply, plain)) << round;
      EXPECT_EQ(reply.warnings, plain.warnings);
      accepted += reply.accepted;
      drafted += reply.drafted;
    }
  }
  EXPECT_GT(full, 3);
  EXPECT_GT(accepted, 200);
  EXPECT_GT(drafted, accepted + 200);
}

TEST_F(DraftsInAChat, BannedStringsGoWithConstraintsAndSnapshots) {
  std::size_t changed = 0;
  std::size_t with_calls = 0;
  for (std::size_t round = 0; round < 20; ++round) {
    Request request = random_request(round);
    const Reply free = engine.generate(request);
    request.settings.banned_strings = {"aaa", ",,", "name", "\"a\":"};  // Calls need the last two.
    const Reply plain = engine.generate(request);
    EXPECT_EQ(plain.text.find("aaa"), std::string::npos);
    EXPECT_EQ(plain.text.find(",,"), std::string::npos);
    changed += plain.text != free.text ? 1U : 0U;
    request.draft = fixed_drafts(round % 2 == 0 ? DraftSource::lookup : DraftSource::model, 8);
    const bool calls = !plain.warnings.empty() && plain.warnings[0].starts_with("banned_strings");
    with_calls += calls ? 1U : 0U;
    for (std::size_t tokens = 0; tokens < plain.tokens.size(); tokens += calls ? 3 : 31) {
      const Reply reply = resumed(request, tokens);
      EXPECT_TRUE(same_reply(reply, plain)) << round << " " << tokens;
      EXPECT_EQ(reply.warnings, plain.warnings);
    }
  }
  EXPECT_GT(changed, 8);
  EXPECT_GT(with_calls, 2);
}

TEST_F(DraftsInAChat, RejectionKeepsToTheChainAndRepeatsThroughASnapshot) {
  for (std::size_t round = 0; round < 20; ++round) {
    Request request = random_request(round);
    const Reply plain = engine.generate(request);
    request.draft = fixed_drafts(round % 2 == 0 ? DraftSource::lookup : DraftSource::model, 3,
                                 DraftMode::rejection);
    const Reply reply = engine.generate(request);
    EXPECT_TRUE(same_reply(resumed(request, reply.tokens.size() / 2), reply)) << round;
    EXPECT_GT(reply.logprobs.value().policy.min, -30) << "a token that is masked or dropped";
    EXPECT_TRUE(uses_seed(request.sampling.value()) || same_reply(reply, plain)) << round;
  }
}

TEST(DraftModel, KeepsTheCachesOfRepliesUnderWayWhateverTheBudget) {
  const TinyModel file;
  const Engine engine(file.path().string(), {.threads = 1,
                                             .idle_cache_bytes = 0,
                                             .prefill_chunk = 32,
                                             .draft_model = file.path().string()});
  const auto start = [&](char letter) {
    return started(engine,
                   {.prompt = std::vector<Token>(150, kFirstByte + letter),
                    .settings = {.max_tokens = 20, .ignore_eos = true},
                    .draft = fixed_drafts(DraftSource::model)},
                   0);
  };
  std::array sequences = {start('x'), start('y')};
  while (sequences[0].next() && sequences[1].next()) {
  }
  for (Sequence& sequence : sequences) {
    EXPECT_GT(sequence.finish().accepted, 8);
  }
}

}  // namespace
}  // namespace nextok::test::drafts_test
