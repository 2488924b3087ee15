#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "engine/snapshot/snapshot_file.h"
#include "nextok/error.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace nextok::test {
namespace {

void save_text(const std::filesystem::path& path, const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  engine::write_atomically(path, base::stream_of({bytes.begin(), bytes.end()}));
}

std::string saved_text(const std::filesystem::path& path) {
  std::string text;
  std::getline(std::ifstream(path), text);
  return text;
}

std::ptrdiff_t files_in(const ScratchFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder / "."), {});
}

// The size limit's signal comes in the middle of the write.
void die_while_saving(const std::filesystem::path& path) {
  static_cast<void>(
      std::signal(SIGXFSZ, [](int /*signal*/) { static_cast<void>(raise(SIGKILL)); }));
  const rlimit tight = {.rlim_cur = 100, .rlim_max = 100};
  setrlimit(RLIMIT_FSIZE, &tight);
  save_text(path, std::string(1000, 'x'));
}

TEST(SavingDeathTest, WhatKilledWritersLeaveDoesNotPileUp) {
  const ScratchFolder folder;
  save_text(folder / "state", "old");
  EXPECT_EXIT(die_while_saving(folder / "state"), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EXIT(die_while_saving(folder / "other"), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(files_in(folder), 2);
  EXPECT_EQ(saved_text(folder / "state"), "old");
  save_text(folder / "state", "new");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(Saving, WritersLeaveEachOthersDraftsAlone) {
  const ScratchFolder folder;
  std::vector<std::thread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([&folder, letter] {
      for (int round = 0; round < 25; ++round) {
        save_text(folder / "state", std::string(5000, letter));
      }
    });
  }
  for (std::thread& writer : writers) {
    writer.join();
  }
  const std::string text = saved_text(folder / "state");
  EXPECT_EQ(text, std::string(5000, text.at(0)));
  EXPECT_EQ(files_in(folder), 1);
}

TEST(Saving, ReplacesTheTargetOfALink) {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "disk");
  std::filesystem::create_symlink("disk/link", folder / "link");
  std::filesystem::create_symlink("state", folder / "disk/link");
  for (const std::string text : {"made", "replaced"}) {
    save_text(folder / "link", text);
    EXPECT_EQ(saved_text(folder / "disk/state"), text);
    EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  }
  std::filesystem::create_symlink("loop", folder / "loop");
  EXPECT_TRUE(throws<InputError>([&] { save_text(folder / "loop", "a"); }, {"cannot write"}));
}

}  // namespace
}  // namespace nextok::test
