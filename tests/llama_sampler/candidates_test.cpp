// The plug-in on arrays of candidates that no model made.

#include "llama_sampler/candidates.h"

#include <gtest/gtest.h>
#include <llama-cpp.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "nextok/llama_sampler.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

using Array = std::vector<llama_token_data>;

constexpr std::int32_t kSize = 1000;

SamplingSettings penalised() {
  return {.temperature = 1,
          .top_p = 0.95,
          .repetition_penalty = 1.2,
          .presence_penalty = 0.5,
          .logit_bias = {{999, 2}},
          .seed = 7};
}

llama_sampler_ptr plug_in(SamplingSettings settings = penalised()) {
  return llama_sampler_ptr(llama::new_sampler(kSize, std::move(settings)));
}

Array whole_array(std::uint32_t seed = 1) {
  std::mt19937 random(seed);
  Array array;
  for (Token id = 0; id < kSize; ++id) {
    array.push_back({id, static_cast<float>(random() % 64) / 8, 0});
  }
  return array;
}

// Whole, reordered, cut short, with a hole, or banned as by a grammar.
Array changed_array(std::uint32_t seed) {
  std::mt19937 random(seed);
  Array array = whole_array(seed);
  if ((seed & 1U) != 0) {
    std::shuffle(array.begin() + seed % kSize, array.end(), random);
  }
  if ((seed & 2U) != 0) {
    array.resize(2 + random() % (kSize - 1));
  }
  if ((seed & 4U) != 0) {
    array.erase(array.begin() + static_cast<std::ptrdiff_t>(random() % array.size()));
  }
  for (std::size_t i = 1; (seed & 8U) != 0 && i < array.size(); ++i) {
    array[i].logit = random() % 9 == 0 ? array[i].logit : -INFINITY;
  }
  return array;
}

std::vector<float> plain_row(const Array& array) {
  std::vector<float> row(kSize, -INFINITY);
  for (const llama_token_data& candidate : array) {
    row.at(static_cast<std::size_t>(candidate.id)) = candidate.logit;
  }
  return row;
}

Token selected(const llama_sampler_ptr& sampler, Array array = whole_array()) {
  llama_token_data_array view = {array.data(), array.size(), -1, false};
  llama_sampler_apply(sampler.get(), &view);
  EXPECT_LT(static_cast<std::size_t>(view.selected), view.size);
  return view.data[view.selected].id;
}

std::vector<Token> reply(const llama_sampler_ptr& sampler) {
  std::vector<Token> tokens(12);
  for (Token& token : tokens) {
    token = selected(sampler);
    llama_sampler_accept(sampler.get(), token);
  }
  return tokens;
}

TEST(LlamaCandidates, EveryKernelGivesTheRow) {
  for (const llama::Kernels& kernels : llama::supported_kernels()) {
    for (std::uint32_t seed = 0; seed < kSize; ++seed) {
      const Array array = changed_array(seed);
      ASSERT_TRUE(std::ranges::equal(llama::row_of(array, kSize, kernels), plain_row(array)))
          << kernels.name << ", seed " << seed;
    }
    std::vector<float> row(kSize);
    EXPECT_EQ(kernels.copy_ordered(whole_array().data(), kSize, row.data()), 768) << kernels.name;
  }
}

TEST(LlamaCandidates, AnyArrayGivesTheSamplersPickHoweverOftenItIsApplied) {
  const std::vector<Token> prompt = {5, 6, 999};
  const llama_sampler_ptr ours = plug_in();
  llama::set_prompt(ours.get(), prompt, 3);
  const Sampler sampler(penalised());
  History history(sampler.settings(), prompt);
  for (std::uint32_t seed = 0; seed < 400; ++seed) {
    const Array array = changed_array(seed);
    const Token wanted = sampler.pick(plain_row(array), {.history = &history, .choice = 3});
    selected(ours);  // As an app does before it finds that its grammar refuses the token.
    ASSERT_EQ(selected(ours, array), wanted) << seed;
    llama_sampler_accept(ours.get(), wanted);
    history.push(wanted);
  }
}

TEST(LlamaCandidates, ACloneGoesOnAloneAndResetStartsOver) {
  const llama_sampler_ptr ours = plug_in();
  const std::vector<Token> first = reply(ours);
  const llama_sampler_ptr clone(llama_sampler_clone(ours.get()));
  const std::vector<Token> second = reply(ours);
  EXPECT_NE(second, first);
  EXPECT_EQ(reply(clone), second);
  llama::set_prompt(ours.get(), first, 1);
  llama_sampler_reset(ours.get());
  EXPECT_EQ(reply(ours), first);
}

TEST(LlamaCandidates, WithNoSeedEachReplyHasAFreshOneThatRepeatsIt) {
  const llama_sampler_ptr ours = plug_in({.temperature = 1});
  const std::uint64_t seed = llama::seed(ours.get());
  EXPECT_EQ(llama::seed(llama_sampler_ptr(llama_sampler_clone(ours.get())).get()), seed);
  EXPECT_EQ(reply(ours), reply(plug_in({.temperature = 1, .seed = seed})));
  llama_sampler_reset(ours.get());
  EXPECT_NE(llama::seed(ours.get()), seed);
}

TEST(LlamaCandidates, AFailedPickIsNoTokenAndLeavesTheHistory) {
  const llama_sampler_ptr ours = plug_in();
  Array broken = whole_array();
  broken[300].logit = NAN;
  Array repeated = whole_array();
  repeated[700].id = 3;
  for (const auto& [array, cause] : {std::pair(broken, "logit 300 is NaN"),
                                     {repeated, "3 is in the array twice"},
                                     {Array{{4, -INFINITY, 0}}, "no candidate"},
                                     {Array{}, "no candidate"},
                                     {Array{{-2, 0, 0}}, "-2 is outside"},
                                     {Array{{kSize, 0, 0}}, "1000 is outside"}}) {
    EXPECT_EQ(selected(ours, array), LLAMA_TOKEN_NULL);
    llama_sampler_accept(ours.get(), LLAMA_TOKEN_NULL);
    EXPECT_TRUE(throws<InputError>([&] { llama::check(ours.get()); }, {cause}));
  }
  EXPECT_EQ(reply(ours), reply(plug_in()));
  EXPECT_NO_THROW(llama::check(ours.get()));
}

TEST(LlamaCandidates, ABadAcceptFailsEveryPickUntilAReset) {
  const llama_sampler_ptr ours = plug_in();
  llama_sampler_accept(ours.get(), kSize);
  EXPECT_EQ(reply(ours), std::vector<Token>(12, LLAMA_TOKEN_NULL));
  EXPECT_TRUE(throws<InputError>([&] { llama::check(ours.get()); }, {"accepted token 1000"}));
  llama_sampler_reset(ours.get());
  EXPECT_EQ(reply(ours), reply(plug_in()));
}

TEST(LlamaCandidates, WrongArgumentsAreRefused) {
  const llama_sampler_ptr ours = plug_in();
  const llama_sampler_ptr greedy(llama_sampler_init_greedy());
  const std::vector<float> row(7);
  const std::vector<Token> prompt = {-1};
  EXPECT_TRUE(throws<SettingError>([] { return llama::new_sampler(0, {}); }, {"vocabulary"}));
  EXPECT_TRUE(throws<SettingError>([] { return llama::new_sampler(9, penalised()); }, {"999"}));
  EXPECT_TRUE(throws<InputError>([&] { llama::check(greedy.get()); }, {"not 'greedy'"}));
  EXPECT_TRUE(throws<InputError>([&] { llama::sample(ours.get(), row); }, {"7 logits"}));
  EXPECT_TRUE(throws<InputError>([&] { llama::set_prompt(ours.get(), prompt); }, {"-1"}));
}

}  // namespace
}  // namespace nextok::test
