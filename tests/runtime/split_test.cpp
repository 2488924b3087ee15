#include <gtest/gtest.h>

#include "nextok/error.h"
#include "runtime/evaluate.h"
#include "runtime/tiny_gguf.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace nextok::test {
namespace {

class Split : public testing::Test {
 protected:
  static testing::AssertionResult is_refused(const std::string& path,
                                             std::initializer_list<std::string_view> parts) {
    return throws<InputError>([&] { return runtime::load(path, {.gpu_layers = 0}); }, parts);
  }

  ScratchFolder folder_;
  TinyGguf model_{"llama", "q4_0"};
  std::filesystem::path whole_ = model_.write();
  std::vector<std::string> parts_ = write_split(whole_, model_.keys, folder_ / "tiny", 3);
};

TEST_F(Split, GivesTheLogitsOfTheWholeFile) {
  const std::vector<Token> tokens = random_tokens(10, TinyGguf::kVocabulary, 1);
  EXPECT_EQ(evaluate(*runtime::load(parts_[0], {.runtime = "native"}), tokens),
            evaluate(*runtime::load(whole_, {.runtime = "native"}), tokens));
}

TEST_F(Split, NamesAPartThatIsMissingOrCutShort) {
  std::filesystem::resize_file(parts_[2], std::filesystem::file_size(parts_[2]) - 100);
  EXPECT_TRUE(is_refused(parts_[0], {"tiny-00003-of-00003.gguf", "cut short"}));
  std::filesystem::remove(parts_[1]);
  EXPECT_TRUE(is_refused(parts_[0], {"tiny-00002-of-00003.gguf", "No such file"}));
}

TEST_F(Split, RefusesPartsThatDoNotBelong) {
  model_.tensors["output.weight"] = model_.tensors["token_embd.weight"];
  model_.tensors["rope_freqs.weight"] = {1, 16};
  std::filesystem::rename(write_split(model_.write(), model_.keys, folder_ / "other", 3)[2],
                          parts_[2]);
  EXPECT_TRUE(is_refused(parts_[0], {"do not belong together"}));
  std::filesystem::rename(parts_[2], parts_[1]);
  EXPECT_TRUE(is_refused(parts_[0], {"tiny-00002-of-00003.gguf", "is not part 2 of 3"}));
}

TEST_F(Split, SaysWhichPartToName) {
  EXPECT_TRUE(is_refused(parts_[1], {"later part", "-00001-of-00003.gguf"}));
  std::filesystem::rename(parts_[0], folder_ / "renamed.gguf");
  EXPECT_TRUE(is_refused(folder_ / "renamed.gguf", {"first of 3 parts", "-00001-of-00003.gguf"}));
}

}  // namespace
}  // namespace nextok::test
