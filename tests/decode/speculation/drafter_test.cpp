// Drafters that are used again, or that have nothing to offer, and steps that fail.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "decode/window_models.h"
#include "support/expect_error.h"

namespace nextok::drafter_test {
namespace {

using test::RowDrafter;
using test::Tokens;
using test::ToyTarget;

constexpr std::size_t kSize = 4;
constexpr float kNone = -std::numeric_limits<float>::infinity();

std::vector<float> target_row(std::span<const Token> reply) {
  return test::hashed_row(reply.last(reply.empty() ? 0 : 1), kSize);
}

TEST(Drafter, LookupServesOneGenerationAfterAnother) {
  const auto speculation = [] {
    return Speculation{.drafter = lookup_drafter(), .mode = DraftMode::rejection};
  };
  const Speculation reused = speculation();
  for (const std::uint64_t seed : {1U, 2U, 3U}) {
    const DecodeRequest request = {.sampling = {.temperature = 1, .seed = seed},
                                   .settings = {.max_tokens = 60}};
    const DecodeResult fresh = ToyTarget(target_row, true).run(request, speculation());
    EXPECT_GT(fresh.drafted, 0U);
    EXPECT_EQ(ToyTarget(target_row, true).run(request, reused).tokens, fresh.tokens);
  }
}

TEST(Drafter, LookupRefusesToFollowTwoGenerationsAtOnce) {
  const Speculation shared = {.drafter = lookup_drafter(), .adapts = false};
  Generation longer({.prompt = Tokens(50, 1)}, {}, shared);
  Generation shorter({.prompt = {1}}, {}, shared);
  const std::vector<float> row = target_row({});
  const std::vector<Logits> rows = {row};
  longer.step(rows);
  shorter.step(rows);
  longer.draft();
  EXPECT_TRUE(test::throws<InputError>([&] { return shorter.draft(); }, {"one generation"}));
}

// A head with a reduced vocabulary gives such rows under a tight mask.
TEST(Drafter, ARowWithNoCandidateIsNoDraftButABrokenOneIsAnError) {
  const DecodeRequest request = {.sampling = {.temperature = 1, .banned_tokens = {0}, .seed = 1},
                                 .settings = {.max_tokens = 8}};
  const Tokens plain = ToyTarget(target_row, true).run(request, {}).tokens;
  for (const DraftMode mode : {DraftMode::match, DraftMode::coupled, DraftMode::rejection}) {
    const auto run = [&](float first) {
      const auto row = [=](auto) { return std::vector{first, kNone, kNone, kNone}; };
      return ToyTarget(target_row, true)
          .run(request,
               {.drafter = std::make_shared<RowDrafter>(row), .mode = mode, .adapts = false});
    };
    EXPECT_EQ(run(0).tokens, plain);
    EXPECT_TRUE(test::throws<LogitsError>([&] { return run(std::nanf("")); }, {"NaN"}));
  }
}

// Gives up after token 3, as a grammar does where it is too ambiguous.
class GivesUp final : public Constraint {
 public:
  explicit GivesUp(bool at_once) : at_once_(at_once) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& /*allowed*/) override {
    fail_if(!reply.tokens.empty() && reply.tokens.back() == 3);
  }
  void advance(Token token) override { fail_if(at_once_ && token == 3); }

 private:
  static void fail_if(bool fails) {
    if (fails) {
      throw InputError("too much work");
    }
  }

  bool at_once_;
};

TEST(Drafter, AConstraintThatGivesUpFailsOnlyAReplyThatComesThatWay) {
  const auto wants = [](std::size_t token) {
    return [token](std::span<const Token> reply) {
      std::vector<float> row(kSize);
      row[reply.empty() ? 1 : token] = 1;
      return row;
    };
  };
  for (const bool at_once : {false, true}) {
    const DecodeRequest request = {.prompt = {1, 3, 2},
                                   .settings = {.max_tokens = 5},
                                   .constraints = {std::make_shared<GivesUp>(at_once)}};
    for (const std::shared_ptr<Drafter>& drafter :
         {lookup_drafter(), std::shared_ptr<Drafter>(std::make_shared<RowDrafter>(wants(3)))}) {
      const auto run = [&](std::size_t token) {
        return ToyTarget(wants(token), true).run(request, {.drafter = drafter, .adapts = false});
      };
      EXPECT_EQ(run(1).tokens, Tokens(5, 1));
      EXPECT_TRUE(test::throws<InputError>([&] { return run(3); }, {"too much work"}));
    }
  }
}

// The reply is "ab" so far, and "b" is held as the start of a stop string.
class HeldText : public testing::Test {
 protected:
  void run(float third_row) {
    std::vector<float> row = {0, 1, 0, 0};
    const std::vector<Logits> rows = {row};
    const auto forward = [&](std::span<const Token> tokens) {
      row[2] = tokens.front() == 1 ? 2 : third_row;
      return std::span(rows);
    };
    decode_speculative(
        {.forward = forward, .drop_last = [](std::size_t) {}}, row,
        {.settings = {.max_tokens = 3, .stop = {"bc"}}, .vocabulary = test::letters(kSize)}, {},
        callbacks_);
  }

  std::string text_;
  DecodeCallbacks callbacks_ = {.on_text = [this](const TextPiece& piece) { text_ += piece.text; }};
};

TEST_F(HeldText, IsDeliveredBeforeABrokenRowIsThrown) {
  EXPECT_THROW(run(std::nanf("")), LogitsError);
  EXPECT_EQ(text_, "ab");
}

TEST_F(HeldText, IsNotDeliveredAfterACallbackHasThrown) {
  callbacks_.should_continue = [calls = 0]() mutable {
    return ++calls < 2 ? true : throw std::runtime_error("gone");
  };
  EXPECT_THROW(run(0), std::runtime_error);
  EXPECT_EQ(text_, "a");
}

}  // namespace
}  // namespace nextok::drafter_test
