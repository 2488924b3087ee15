// Picks under a grammar, on a vocabulary whose tokens cross every kind of edge.

#include <gtest/gtest.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "decode/window_models.h"
#include "grammar/matcher/wordy_model.h"
#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test::picks {
namespace {

// A grammar that sifts always or never, as a user's constraint with a slow mask might.
class Forced final : public Constraint {
 public:
  Forced(std::shared_ptr<Constraint> inner, bool sifts) : inner_(std::move(inner)), sifts_(sifts) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    inner_->restrict(reply, allowed);
  }
  void advance(Token token) override { inner_->advance(token); }
  void rollback(std::size_t reply_size) override { inner_->rollback(reply_size); }
  bool would_sift(const ReplySoFar& /*reply*/) override { return sifts_; }
  void sift(const ReplySoFar& reply, std::vector<Token>& candidates) override {
    ++sifted;
    AllowedTokens allowed;
    allowed.reset(wordy_model().vocabulary().size());
    inner_->restrict(reply, allowed);
    std::erase_if(candidates, [&](Token token) {
      return !allows(allowed.mask(), static_cast<std::size_t>(token));
    });
  }

  std::size_t sifted = 0;

 private:
  std::shared_ptr<Constraint> inner_;
  bool sifts_;
};

std::vector<float> row_after(std::span<const Token> reply) {
  return hashed_row(reply, wordy_model().vocabulary().size());
}

DecodeRequest random_request(Random& random) {
  DecodeRequest request = {.settings = {.max_tokens = 30},
                           .vocabulary = wordy_model().vocabulary(),
                           .choice = static_cast<std::uint32_t>(random.below(3))};
  request.sampling = {.temperature = random.one_of({0.0, 0.7, 3.0}),
                      .top_k = random.one_of({0, 1, 5, 40, 400}),
                      .top_p = random.one_of({1.0, 0.9}),
                      .min_p = random.one_of({0.0, 0.05}),
                      .temperature_first = random.one_in(2),
                      .repetition_penalty = random.one_of({1.0, 0.5, 2.0}),
                      .presence_penalty = random.one_of({0.0, -4.0, 2.0}),
                      .logit_bias = {{kFirstByte + '"', 5}, {kFirstByte + ',', 4}, {900, 9}},
                      .banned_tokens = {901},
                      .seed = random.bits(),
                      .draw = random.one_of({Draw::cdf, Draw::gumbel})};
  // These two must turn the shortlist off.
  request.sampling.top_n_sigma = random.one_in(8) ? 2 : request.sampling.top_n_sigma;
  request.sampling.dry_multiplier = random.one_in(8) ? 1 : 0;
  if (random.one_in(2)) {
    request.settings.logprob_level = LogprobLevel::tokens;
    request.settings.top_logprobs = 20;
  }
  if (random.one_in(3)) {
    request.prompt = {kBos, kFirstByte + 'x', kFirstByte + 'a'};
    request.settings.token_healing = true;
    heal(request);
  }
  return request;
}

TEST(Sifting, GivesThePicksAndLogprobsOfTheWholeMask) {
  const std::string fields = R"({"json_schema": )" + std::string(kSchema) + "}";
  Random random(2);
  std::size_t sifted = 0;
  std::size_t drafted = 0;
  for (int round = 0; round < 45; ++round) {
    DecodeRequest request = random_request(random);
    Speculation speculation = {
        .mode = random.one_of({DraftMode::match, DraftMode::coupled, DraftMode::rejection}),
        .tokens = 4,
        .adapts = false};
    if (round % 3 != 0) {
      speculation.drafter = round % 3 == 1 ? std::make_shared<RowDrafter>(row_after)
                                           : std::shared_ptr<Drafter>(lookup_drafter());
    }
    const auto run = [&](std::shared_ptr<Constraint> constraint) {
      request.constraints = {std::move(constraint)};
      return ToyTarget(row_after, true).run(request, speculation);
    };
    const DecodeResult whole = run(std::make_shared<Forced>(constraint_for(fields), false));
    const auto always = std::make_shared<Forced>(constraint_for(fields), true);
    const DecodeResult lazy = run(always);
    ASSERT_EQ(lazy.tokens, whole.tokens) << round;
    ASSERT_TRUE(lazy.logprobs == whole.logprobs) << round;
    ASSERT_EQ(lazy.accepted, whole.accepted);
    ASSERT_TRUE(whole.text.starts_with('[')) << whole.text;
    sifted += always->sifted;
    drafted += whole.drafted;
  }
  EXPECT_GT(sifted, 500);
  EXPECT_GT(drafted, 100);
}

TEST(Sifting, IsNotForThoseWhoSeeTheMask) {
  const auto always =
      std::make_shared<Forced>(constraint_for(R"({"grammar": "root ::= [^x]*"})"), true);
  const DecodeRequest request = {.vocabulary = wordy_model().vocabulary(), .constraints = {always}};
  const std::vector<float> row = row_after({});
  PickState(request, [](const Picked& /*picked*/, Logits /*logits*/, TokenMask mask) {
    EXPECT_TRUE(allows(mask, kFirstByte + 'w') && !allows(mask, kFirstByte + 'x'));
  }).pick(row);
  EXPECT_FALSE(allows(PickState(request).mask(row.size()), kFirstByte + 'x'));
  EXPECT_EQ(always->sifted, 0);
}

TEST(Sifting, GivesTheSameChoicesAndForks) {
  const TinyModel file;
  const Engine engine(file.path().string(), {.threads = 1});
  const auto texts = [&](bool sifts) {
    Request request = engine.request("a");
    request.sampling = {.temperature = 1, .top_k = 5, .seed = 3};
    request.settings.max_tokens = 40;
    constrain(engine, request, Grammar::from_json_schema(kSchema));
    request.constraints = [sifts, inner = request.constraints] {
      return std::vector<std::shared_ptr<Constraint>>{std::make_shared<Forced>(inner()[0], sifts)};
    };
    std::vector<std::string> all;
    for (const Reply& reply : engine.generate(request, 3)) {
      all.push_back(reply.text);
    }
    Sequence sequence = engine.sequence();
    sequence.feed(request);
    for (int step = 0; step < 5; ++step) {
      sequence.next();
    }
    all.push_back(sequence.fork(7).run().text);
    EXPECT_EQ(sequence.fork().run().text, all[0]);
    return all;
  };
  const std::vector<std::string> whole = texts(false);
  EXPECT_EQ(texts(true), whole);
  EXPECT_NE(whole[0], whole[1]);
}

TEST(GrammarMasks, AllowOnlyUtf8) {
  PickState picks({.vocabulary = wordy_model().vocabulary(),
                   .constraints = {constraint_for(R"({"grammar": "root ::= .*"})")}});
  const auto allowed_after = [&](std::initializer_list<Token> bytes, Token token) {
    picks.rollback(0);
    for (const Token byte : bytes) {
      Picked picked = {.token = kFirstByte + byte};
      picks.advance(picked);
    }
    return picks.allows_next(token, wordy_model().vocabulary().size());
  };
  EXPECT_TRUE(allowed_after({0xED}, kFirstByte + 0x9F));
  EXPECT_TRUE(allowed_after({0, 0xC3, 0xA9}, kEos));
  EXPECT_FALSE(allowed_after({0xC3}, kEos));
  EXPECT_FALSE(allowed_after({}, kFirstByte + 0x80));
  EXPECT_FALSE(allowed_after({}, kFirstByte + 0xC0));
  EXPECT_FALSE(allowed_after({0xE0}, kFirstByte + 0x80));  // Overlong.
  EXPECT_FALSE(allowed_after({0xED}, kFirstByte + 0xA0));  // A surrogate.
  EXPECT_FALSE(allowed_after({0xF4}, kFirstByte + 0x90));  // Past the last character.
}

TEST(Ambiguity, IsFollowedWhileItIsBoundedAndNamedWhenNot) {
  const auto run = [](const std::string& rules) {
    return ToyTarget(row_after, true)
        .run({.sampling = {.temperature = 1, .banned_tokens = {kFirstByte + 'z'}, .seed = 1},
              .settings = {.max_tokens = 60, .min_tokens = 60},
              .vocabulary = wordy_model().vocabulary(),
              .constraints = {constraint_for(R"({"grammar": ")" + rules + "\"}")}},
             {});
  };
  // The token of 80 letters can be read in 2^79 ways.
  EXPECT_EQ(run("root ::= ([a-d]+ [1]?)*").tokens.size(), 60);
  EXPECT_TRUE(throws<InputError>([&] { return run("root ::= [a] root [b] | [a] root [c] | [z]"); },
                                 {"too ambiguous"}));
}

}  // namespace
}  // namespace nextok::test::picks
