#pragma once

#include <histedit.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace nextok::cli {

// The messages that the Up key brings back. Use it under a Utf8Locale.
class MessageHistory {
 public:
  // With `is_saved`, they are shared with other runs through a file that only its owner can read.
  explicit MessageHistory(bool is_saved);

  // Warns once if the file cannot be written, and goes on without it.
  void add(const std::wstring& message);

  // The last message for 1, the one before it for 2, and so on.
  [[nodiscard]] std::optional<std::wstring> recall(std::size_t age) const;

  [[nodiscard]] HistoryW* get() const { return entries_.get(); }

 private:
  std::unique_ptr<HistoryW, void (*)(HistoryW*)> entries_;
  std::filesystem::path file_;
};

}  // namespace nextok::cli
