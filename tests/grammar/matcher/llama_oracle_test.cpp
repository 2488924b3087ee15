// Our masks against those of llama.cpp's grammar sampler.

#include <gtest/gtest.h>

#include <cmath>

#include "grammar/matcher/wordy_model.h"
#include "nextok/decode.h"
#include "nextok/grammar.h"
#include "runtime/llamacpp/llama_model.h"

namespace nextok::test::picks {
namespace {

std::vector<Token> allowed_by_llama(const llama_sampler* start, std::span<const Token> reply,
                                    std::span<const Token> candidates) {
  const llama_sampler_ptr sampler(llama_sampler_clone(start));
  for (const Token token : reply) {
    llama_sampler_accept(sampler.get(), token);
  }
  std::vector<llama_token_data> data;
  for (const Token token : candidates) {
    data.push_back({token, 0, 0});
  }
  llama_token_data_array array = {data.data(), data.size(), -1, false};
  llama_sampler_apply(sampler.get(), &array);
  std::vector<Token> allowed;
  for (const llama_token_data& each : data) {
    if (!std::isinf(each.logit)) {
      allowed.push_back(each.id);
    }
  }
  return allowed;
}

// llama.cpp is lax about bytes of UTF-8, so those are left out.
TEST(GrammarMasks, AreThoseOfLlamaCppAfterAnyRollback) {
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  const llama_model_ptr model =
      runtime::llamacpp::load_llama_model(gguf::File(wordy_file().path()), params);
  const llama_sampler_ptr start(
      llama_sampler_init_grammar(llama_model_get_vocab(model.get()),
                                 Grammar::from_json_schema(kSchema).gbnf().c_str(), "root"));
  const Vocabulary& vocabulary = wordy_model().vocabulary();
  std::vector<Token> all;
  for (Token token = kFirstByte + 1; std::cmp_less(token, vocabulary.size()); ++token) {
    all.insert(all.end(), token < kFirstByte + 0x80 || token >= kFirstByte + 0x100 ? 1 : 0, token);
  }
  // With no encoder, no token is forced.
  const auto matcher =
      std::make_shared<Matcher>(Grammar::from_json_schema(kSchema), TokenIndex(vocabulary));
  PickState picks(
      {.prompt = {kFirstByte + 'a'}, .vocabulary = vocabulary, .constraints = {matcher}});
  Random random(4);
  for (int step = 0; step < 300; ++step) {
    const TokenMask mask = picks.mask(vocabulary.size());
    std::vector<Token> ours = all;
    std::erase_if(ours,
                  [&](Token token) { return !allows(mask, static_cast<std::size_t>(token)); });
    ASSERT_EQ(ours, allowed_by_llama(start.get(), picks.history().reply(), all)) << step;
    if (ours.empty() || random.one_in(8)) {
      picks.rollback(picks.checkpoint() - std::min(picks.checkpoint(), random.below(7)));
    } else {
      Picked picked = {.token = ours[random.below(ours.size())]};
      picks.advance(picked);
    }
  }
}

}  // namespace
}  // namespace nextok::test::picks
