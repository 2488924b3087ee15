#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "model/hub/fetch.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

class WithoutClient : public testing::Test {
 protected:
  void SetUp() override {
    std::string folder = testing::TempDir() + "nextok-hub-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    root_ = folder;
    setenv("HF_HUB_CACHE", root_.c_str(), 1);
    setenv("HF_HUB_OFFLINE", "0", 1);
  }
  void TearDown() override { fs::remove_all(root_); }

  static fs::path fetch_tiny() {
    return fetch({.repo = "acme/tiny", .file = "tiny.gguf"}, {.gguf = [] {}}, {});
  }

  fs::path root_;
};

TEST_F(WithoutClient, ACachedModelResolves) {
  const std::string commit(kSha1Digits, 'a');
  const fs::path repo = root_ / "models--acme--tiny";
  const fs::path file = repo / "snapshots" / commit / "tiny.gguf";
  fs::create_directories(file.parent_path());
  fs::create_directories(repo / "refs");
  std::ofstream(file) << "GGUF";
  std::ofstream(repo / "refs" / "main") << commit;
  EXPECT_EQ(fetch_tiny(), file);
}

TEST_F(WithoutClient, AnUncachedModelIsRefusedByName) {
  try {
    FAIL() << fetch_tiny();
  } catch (const InputError& error) {
    const std::string message = error.what();
    EXPECT_NE(message.find("acme/tiny:tiny.gguf"), std::string::npos) << message;
    EXPECT_NE(message.find("NEXTOK_HUB"), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace nextok::model::hub
