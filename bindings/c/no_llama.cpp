// Takes the place of the file llama.cpp in a build without that library, so that every build with
// the engine exports the same functions.

#include "boundary.h"

namespace {

nextok_status refuse_without_llama() {
  return nextok::c::guard([] { throw nextok::Error("this build of nextok has no llama.cpp"); });
}

}  // namespace

nextok_status nextok_llama_new(int32_t /*vocabulary*/, const nextok_settings* /*settings*/,
                               llama_sampler** out) {
  if (out != nullptr) {
    *out = nullptr;
  }
  return refuse_without_llama();
}

nextok_status nextok_llama_set_prompt(llama_sampler* /*sampler*/, const nextok_token* /*tokens*/,
                                      size_t /*count*/, uint32_t /*choice*/) {
  return refuse_without_llama();
}

nextok_status nextok_llama_sample(llama_sampler* /*sampler*/, llama_context* /*context*/,
                                  int32_t /*index*/, nextok_token* /*out*/) {
  return refuse_without_llama();
}

nextok_status nextok_llama_check(const llama_sampler* /*sampler*/) {
  return refuse_without_llama();
}

nextok_status nextok_llama_seed(const llama_sampler* /*sampler*/, uint64_t* /*out*/) {
  return refuse_without_llama();
}
