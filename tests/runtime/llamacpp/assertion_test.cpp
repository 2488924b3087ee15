#include <gtest/gtest.h>

#include "nextok/error.h"
#include "runtime/llamacpp/llama_model.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

TEST(Metadata, AnAssertionInTheFirstBatchIsAnError) {
  // Both layers have a sliding window, and llama.cpp feeds a cache for the others all the same.
  const TinyModel tiny("gemma2", {{"gemma2.attention.sliding_window_pattern", 0U}});
  runtime::llamacpp::start_llama();
  const llama_model_ptr weights(
      llama_model_load_from_file(tiny.path().c_str(), llama_model_default_params()));
  const llama_context_ptr context =
      runtime::llamacpp::make_llama_context(*weights, llama_context_default_params());
  Token token = kBos;
  EXPECT_TRUE(throws<InputError>(
      [&] {
        return runtime::llamacpp::decode_with_checks(*context, llama_batch_get_one(&token, 1));
      },
      {"GGML_ASSERT"}));
}

}  // namespace
}  // namespace nextok::test
