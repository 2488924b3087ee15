#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "gguf/file.h"
#include "nextok/error.h"
#include "runtime/load_tokenizer.h"
#include "runtime/runtime.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"
#include "support/random.h"

namespace nextok::test {
namespace {

testing::AssertionResult refused(const std::filesystem::path& path, std::string_view cause) {
  return throws<InputError>([&] { return runtime::load(path, {}); }, {path.string(), cause});
}

void overwrite(const std::filesystem::path& path, std::size_t offset, const std::string& bytes) {
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
          .seekp(static_cast<std::streamoff>(offset))
      << bytes;
}

TEST(GgufFile, GivesTypedValuesAndRefusesAnotherType) {
  const TinyModel tiny("llama", {{"a.truth", true}, {"a.real", 0.5F}});
  const gguf::File file(tiny.path());
  EXPECT_EQ(file.boolean("a.truth"), true);
  EXPECT_EQ(std::get<float>(file.metadata().at("a.real")), 0.5F);
  EXPECT_EQ(file.integer("llama.context_length"), 1024);
  EXPECT_EQ(file.string("general.architecture"), "llama");
  EXPECT_EQ(file.strings("tokenizer.ggml.tokens").value()[kEos], "</s>");
  EXPECT_EQ(file.integers("tokenizer.ggml.token_type").value().at(kPadding), 5);
  EXPECT_EQ(file.integer("absent"), std::nullopt);
  EXPECT_TRUE(throws<InputError>([&] { return file.integer("a.real"); }, {"a.real", "integer"}));
}

TEST(Loading, RefusesWhatIsNoGguf) {
  const TinyModel tiny;
  EXPECT_TRUE(refused(tiny.path().string() + ".absent", "cannot be read"));
  EXPECT_TRUE(refused(tiny.path().parent_path(), "cannot be read"));
  overwrite(tiny.path(), 4, std::string("\0\0\0\3", 4));
  EXPECT_TRUE(refused(tiny.path(), "byte order"));
  overwrite(tiny.path(), 0, "<htm");
  EXPECT_TRUE(refused(tiny.path(), "not a GGUF"));
  std::filesystem::resize_file(tiny.path(), 0);
  EXPECT_TRUE(refused(tiny.path(), "empty"));
}

TEST(Loading, RefusesAFileCutAnywhere) {
  const TinyModel tiny;
  for (auto size = file_size(tiny.path()) - 1; size >= 4; size = size * 19 / 20) {
    std::filesystem::resize_file(tiny.path(), size);
    ASSERT_TRUE(refused(tiny.path(), "cut short")) << size;
  }
}

TEST(Loading, RefusesAHeaderThatEndsInZeros) {
  const TinyModel tiny;
  overwrite(tiny.path(), 24, std::string(1000, '\0'));
  EXPECT_TRUE(refused(tiny.path(), "damaged"));
}

TEST(Loading, NamesATensorWhoseBlockFormatIsUnknownOrDoesNotFit) {
  const TinyModel tiny;
  const std::string name = "blk.1.ffn_up.weight";
  std::ostringstream bytes;
  bytes << std::ifstream(tiny.path(), std::ios::binary).rdbuf();
  // The name is followed by the rank, two dimensions and the type.
  const std::size_t type_at = bytes.str().find(name) + name.size() + 4 + 8 + 8;
  for (const auto& [type, cause] : {std::pair(12, "rows of 32 weights, and q4_K has blocks of 256"),
                                    {31, "type 31, which is unknown or no longer in use"},
                                    {100, "type 100"}}) {
    overwrite(tiny.path(), type_at, {static_cast<char>(type)});
    EXPECT_TRUE(refused(tiny.path(), cause));
    EXPECT_TRUE(refused(tiny.path(), name));
  }
}

TEST(Loading, GivesLlamaCppsCauseAndPrintsNothing) {
  SKIP_WITHOUT_LLAMA_CPP();
  testing::internal::CaptureStderr();
  EXPECT_TRUE(refused(TinyModel("no-such-family").path(), "no-such-family"));
  EXPECT_TRUE(refused(TinyModel("llama", {{"llama.block_count", 3U}}).path(), "blk.2"));
  EXPECT_EQ(runtime::load(TinyModel().path(), {})->context(), 1024U);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Loading, SurvivesLlamaCppsAssertions) {
  SKIP_WITHOUT_LLAMA_CPP();
  EXPECT_TRUE(refused(TinyModel("llama", {{"llama.expert_group_count", 2U}}).path(), "n_expert"));
}

TEST(Loading, DamageToTheHeaderIsRefusedOrHarmless) {
  Random random(7);
  int refusals = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const TinyModel tiny;
    overwrite(tiny.path(), random.below(6500), {static_cast<char>(random.bits())});
    try {
      const tokenizer::Pipeline tokenizer = runtime::load_tokenizer(gguf::File(tiny.path()));
      EXPECT_EQ(runtime::load(tiny.path(), {.context = 8})->vocabulary_size(), tokenizer.size());
    } catch (const InputError&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 100);
}

TEST(Loading, RefusesBadOptionsAndCanBeCancelled) {
  const TinyModel tiny;
  const auto loading = [&](const runtime::Options& options) {
    return [&, options] { return runtime::load(tiny.path(), options); };
  };
  EXPECT_TRUE(throws<InputError>(loading({.sequences = 0}), {"sequences", "0"}));
  EXPECT_TRUE(throws<InputError>(loading({.context = 1U << 31U}), {"context", "2147483648"}));
  const std::atomic<bool> cancel{true};
  EXPECT_TRUE(throws<Cancelled>(loading({.cancel = &cancel}), {}));
}

}  // namespace
}  // namespace nextok::test
