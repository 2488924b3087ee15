#include "boundary.h"
#include "nextok/llama_sampler.h"
#include "settings.h"

namespace c = nextok::c;
namespace llama = nextok::llama;

nextok_status nextok_llama_new(int32_t vocabulary, const nextok_settings* settings,
                               llama_sampler** out) {
  return c::guard_out(
      out, [&] { return llama::new_sampler(vocabulary, c::sampler_settings(settings)); });
}

nextok_status nextok_llama_set_prompt(llama_sampler* sampler, const nextok_token* tokens,
                                      size_t count, uint32_t choice) {
  return c::guard([&] { llama::set_prompt(sampler, c::span_of(tokens, count, "tokens"), choice); });
}

nextok_status nextok_llama_sample(llama_sampler* sampler, llama_context* context, int32_t index,
                                  nextok_token* out) {
  return c::guard_out(
      out, [&] { return llama::sample(sampler, context, index); }, LLAMA_TOKEN_NULL);
}

nextok_status nextok_llama_check(const llama_sampler* sampler) {
  return c::guard([&] { llama::check(sampler); });
}

nextok_status nextok_llama_seed(const llama_sampler* sampler, uint64_t* out) {
  return c::guard_out(out, [&] { return llama::seed(sampler); });
}
