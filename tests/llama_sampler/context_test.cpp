// The plug-in and the direct call on a llama_context, against nextok's own loops.

#include <gtest/gtest.h>
#include <llama-cpp.h>

#include <cmath>
#include <functional>

#include "nextok/decode.h"
#include "nextok/engine.h"
#include "nextok/llama_sampler.h"
#include "runtime/llamacpp/llama_model.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

constexpr std::size_t kLength = 40;

class LlamaContext : public testing::Test {
 protected:
  LlamaContext()
      : model_(runtime::llamacpp::load_llama_model(gguf::File(file_.path()),
                                                   llama_model_default_params())) {
    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    context_.reset(llama_init_from_model(model_.get(), params));
  }

  Logits feed(std::vector<Token> tokens) {
    const auto count = static_cast<std::int32_t>(tokens.size());
    EXPECT_EQ(llama_decode(context_.get(), llama_batch_get_one(tokens.data(), count)), 0);
    return {llama_get_logits_ith(context_.get(), -1), kTinyVocabulary, LogitType::f32};
  }

  Logits feed_prompt() {
    llama_memory_clear(llama_get_memory(context_.get()), true);
    return feed(prompt_);
  }

  std::vector<Token> reply(const std::function<Token()>& sample) {
    feed_prompt();
    std::vector<Token> tokens;
    while (tokens.size() < kLength) {
      feed({tokens.emplace_back(sample())});
    }
    return tokens;
  }

  // A chain of `before`, if given, and the plug-in.
  llama_sampler_ptr chain(const SamplingSettings& settings, llama_sampler* before = nullptr) {
    llama_sampler_ptr made(llama_sampler_chain_init(llama_sampler_chain_default_params()));
    if (before != nullptr) {
      llama_sampler_chain_add(made.get(), before);
    }
    llama_sampler* ours = llama::new_sampler(kTinyVocabulary, settings);
    llama::set_prompt(ours, prompt_);
    llama_sampler_chain_add(made.get(), ours);
    return made;
  }

  std::vector<Token> through(const llama_sampler_ptr& sampler) {
    return reply([&] { return llama_sampler_sample(sampler.get(), context_.get(), -1); });
  }

  std::vector<Token> directly(const SamplingSettings& settings) {
    const llama_sampler_ptr owner = chain(settings);
    llama_sampler* ours = llama_sampler_chain_get(owner.get(), 0);
    return reply([&] { return llama::sample(ours, context_.get()); });
  }

  std::vector<Token> by_our_loop(const SamplingSettings& settings) {
    InlineExecutor executor([&](Token token) { return feed({token}); });
    return decode(executor, feed_prompt(),
                  {.prompt = prompt_, .sampling = settings, .settings = {.max_tokens = kLength}})
        .tokens;
  }

  std::vector<Token> prompt_ = {kBos, kSpaceA, kLetterB, kSpaceA};
  TinyModel file_;
  llama_model_ptr model_;
  llama_context_ptr context_;
};

TEST_F(LlamaContext, BothGiveTheTokensOfOurLoop) {
  for (const SamplingSettings& settings : std::vector<SamplingSettings>{
           {.repetition_penalty = 1.5},
           {.temperature = 1, .seed = 1},
           {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05, .seed = 2},
           {.temperature = 1, .presence_penalty = -3, .seed = 3, .draw = Draw::gumbel}}) {
    const std::vector<Token> wanted = by_our_loop(settings);
    EXPECT_EQ(through(chain(settings)), wanted);
    EXPECT_EQ(through(llama_sampler_ptr(llama_sampler_clone(chain(settings).get()))), wanted);
    EXPECT_EQ(directly(settings), wanted);
  }
}

TEST_F(LlamaContext, TheyGiveTheEnginesTokensOnceWhatItMasksIsBanned) {
  SamplingSettings settings = {.temperature = 1, .top_k = 8, .seed = 4};
  const Engine engine(file_.path().string(), {.runtime = "llamacpp", .threads = 1, .parallel = 1});
  const Reply wanted = engine.generate({.prompt = prompt_,
                                        .sampling = settings,
                                        .settings = {.max_tokens = kLength, .ignore_eos = true}});
  settings.banned_tokens = {0, kBos, kPadding};
  EXPECT_EQ(through(chain(settings)), wanted.tokens);
  EXPECT_EQ(directly(settings), wanted.tokens);
}

TEST_F(LlamaContext, AfterTheirTopKItPicksAsOurs) {
  EXPECT_EQ(through(chain({.temperature = 2, .seed = 5}, llama_sampler_init_top_k(7))),
            by_our_loop({.temperature = 2, .top_k = 7, .seed = 5}));
}

TEST_F(LlamaContext, AfterAGrammarItPicksAsWithTheRestBanned) {
  SamplingSettings settings = {.temperature = 2, .seed = 6};
  const std::vector<Token> tokens =
      through(chain(settings, llama_sampler_init_grammar(llama_model_get_vocab(model_.get()),
                                                         "root ::= [0-9]{99}", "root")));
  for (Token id = 0; id < kTinyVocabulary; ++id) {
    if (id < kFirstByte + '0' || id > kFirstByte + '9') {
      settings.banned_tokens.push_back(id);
    }
  }
  EXPECT_EQ(tokens, by_our_loop(settings));
}

TEST_F(LlamaContext, ABrokenOrMissingRowIsAnErrorAndNoToken) {
  const llama_sampler_ptr owner = chain({});
  llama_sampler* ours = llama_sampler_chain_get(owner.get(), 0);
  EXPECT_TRUE(throws<InputError>([&] { llama::sample(ours, context_.get()); }, {"no logits"}));
  feed_prompt();
  EXPECT_TRUE(throws<InputError>([&] { llama::sample(ours, context_.get(), 0); }, {"output 0"}));
  EXPECT_TRUE(throws<InputError>([&] { llama::sample(owner.get(), context_.get()); }, {"chain"}));
  llama_get_logits_ith(context_.get(), -1)[9] = NAN;
  EXPECT_TRUE(throws<LogitsError>([&] { llama::sample(ours, context_.get()); }, {"9 is NaN"}));
  EXPECT_EQ(llama_sampler_sample(owner.get(), context_.get(), -1), LLAMA_TOKEN_NULL);
  EXPECT_TRUE(throws<LogitsError>([&] { llama::check(ours); }, {"9 is NaN"}));
}

}  // namespace
}  // namespace nextok::test
