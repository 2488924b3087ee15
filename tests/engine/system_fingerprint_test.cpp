#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <set>
#include <tuple>

#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/llama_cpp.h"
#include "support/scratch_folder.h"

namespace nextok::test::system_fingerprint_test {
namespace {

std::optional<std::string> of(const std::filesystem::path& gguf,
                              const EngineOptions& options = {}) {
  return Engine(gguf.string(), options).system_fingerprint();
}

TEST(SystemFingerprint, IsTheSameForAllThatGivesTheSameText) {
  const TinyModel model;
  const std::string usual = of(model.path()).value();
  EXPECT_TRUE(usual.starts_with("fp_")) << usual;
  EXPECT_EQ(of(model.path(), {.threads = 3, .context = 64, .parallel = 1, .prefill_chunk = 7}),
            usual);
  EXPECT_EQ(of(model.path(), {.kv_rotate = false}), usual);
  EXPECT_EQ(of(model.path(), {.draft_model = model.path().string()}), usual);
  EXPECT_EQ(
      of(model.path(), {.draft = {.source = DraftSource::none, .mode = DraftMode::rejection}}),
      usual);
  EXPECT_EQ(of(TinyModel("llama", {{"general.license", std::string("mit")}}).path()), usual);
  const ScratchFolder folder;
  EXPECT_EQ(of(write_split(model.path(), tiny_metadata(), folder / "tiny", 3)[0]), usual);
  EXPECT_EQ(of(model.path(), {.chat_template = "{{ 1 }}"}),
            of(TinyModel("llama", {{"tokenizer.chat_template", std::string("{{ 1 }}")}}).path()));
}

TEST(SystemFingerprint, DiffersForAllThatCanChangeAText) {
  const TinyModel model;
  const TinyModel tuned;
  std::fstream(tuned.path(), std::ios::in | std::ios::out | std::ios::binary)
      .seekp(-10000, std::ios::end)
      .write("\1", 1);
  const DraftOptions rejection = {.mode = DraftMode::rejection};
  const std::vector<std::optional<std::string>> all = {
      of(model.path()),
      of(tuned.path()),
      of(model.path(), {.kv = "f32"}),
      of(model.path(), {.chat_template = "{{ 1 }}"}),
      of(model.path(), {.draft = rejection}),
      of(model.path(), {.draft = {.mode = DraftMode::rejection, .tokens = 2}}),
      of(model.path(), {.draft_model = model.path().string(), .draft = rejection}),
      of(model.path(), {.draft_model = tuned.path().string(), .draft = rejection}),
      of(TinyModel("llama", {{"llama.rope.freq_base", 500.0F}}).path()),
      of(TinyModel("llama", {{"general.sampling.temp", 0.5F}}).path()),
      of(TinyModel("llama", {{"tokenizer.ggml.add_bos_token", false}}).path())};
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), all.size());
}

TEST(SystemFingerprint, CanBeCancelledAndAskedForAgain) {
  const TinyModel model;
  const Engine engine(model.path().string());
  const std::atomic<bool> cancel = true;
  EXPECT_THROW(std::ignore = engine.system_fingerprint(&cancel), Cancelled);
  EXPECT_EQ(engine.system_fingerprint(), of(model.path()));
}

TEST(SystemFingerprint, IsAbsentWhereLlamaCppDecidesTheText) {
  SKIP_WITHOUT_LLAMA_CPP();
  const TinyModel model;
  const TinyModel foreign("gemma2");
  EXPECT_EQ(of(model.path(), {.runtime = "llamacpp"}), std::nullopt);
  EXPECT_EQ(of(model.path(),
               {.draft_model = foreign.path().string(), .draft = {.mode = DraftMode::rejection}}),
            std::nullopt);
  EXPECT_EQ(of(model.path(), {.draft_model = foreign.path().string()}), of(model.path()));
}

}  // namespace
}  // namespace nextok::test::system_fingerprint_test
