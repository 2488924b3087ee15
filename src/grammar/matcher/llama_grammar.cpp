#include "grammar/matcher/llama_grammar.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "nextok/error.h"

namespace nextok::grammar {

void LlamaGrammar::Free::operator()(llama_sampler* sampler) const { llama_sampler_free(sampler); }

bool LlamaGrammar::Position::is_prefix_of(std::span<const Token> longer) const {
  return sampler && text.size() <= longer.size() &&
         std::ranges::equal(text, longer.first(text.size()));
}

LlamaGrammar::Position LlamaGrammar::Position::clone() const {
  return {std::unique_ptr<llama_sampler, Free>(llama_sampler_clone(sampler.get())), text};
}

void LlamaGrammar::Position::advance(std::span<const Token> longer) {
  try {
    for (const Token token : longer.subspan(text.size())) {
      llama_sampler_accept(sampler.get(), token);
      text.push_back(token);
    }
  } catch (const std::runtime_error&) {
    sampler.reset();  // It has no stacks left, and would abort.
    throw Error("llama.cpp's grammar refuses a token that it was to allow");
  }
}

LlamaGrammar::LlamaGrammar(const llama_model& model, const std::string& gbnf) {
  start_.sampler.reset(
      llama_sampler_init_grammar(llama_model_get_vocab(&model), gbnf.c_str(), "root"));
  if (!start_.sampler) {
    throw Error("llama.cpp cannot load the grammar");
  }
}

void LlamaGrammar::filter(std::span<const Token> text, std::vector<Token>& candidates) {
  if (!head_.is_prefix_of(text)) {
    if (!checkpoint_.is_prefix_of(text)) {
      checkpoint_ = start_.clone();
    }
    // The last few tokens may be drafts, which a later call takes back.
    constexpr std::size_t kMaxDrafts = 16;
    const std::size_t confirmed = text.size() - std::min(text.size(), kMaxDrafts);
    checkpoint_.advance(text.first(std::max(confirmed, checkpoint_.text.size())));
    head_ = checkpoint_.clone();
  }
  head_.advance(text);
  std::vector<llama_token_data> data(candidates.size());
  std::ranges::transform(candidates, data.begin(),
                         [](Token token) { return llama_token_data{token, 0, 0}; });
  llama_token_data_array array = {data.data(), data.size(), -1, false};
  llama_sampler_apply(head_.sampler.get(), &array);
  candidates.clear();
  for (const llama_token_data& each : data) {
    if (!std::isinf(each.logit)) {
      candidates.push_back(each.id);
    }
  }
}

}  // namespace nextok::grammar
