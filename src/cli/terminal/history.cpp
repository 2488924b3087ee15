#include "cli/terminal/history.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>
#include <system_error>
#include <utility>

#include "cli/terminal/console.h"

namespace nextok::cli {
namespace {

constexpr int kMaxHistoryEntries = 1000;
// The file is written whole for each message, so pasted documents stay out of it.
constexpr std::size_t kMaxSavedCharacters = 16384;

std::filesystem::path history_file() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_STATE_HOME", "nextok"}, std::pair{"HOME", ".local/state/nextok"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      return std::filesystem::path(value) / below / "chat_history";
    }
  }
  return {};
}

std::unique_ptr<HistoryW, void (*)(HistoryW*)> new_history() {
  std::unique_ptr<HistoryW, void (*)(HistoryW*)> entries(history_winit(), history_wend);
  if (!entries) {
    throw std::bad_alloc();
  }
  HistEventW event;
  history_w(entries.get(), &event, H_SETSIZE, kMaxHistoryEntries);
  history_w(entries.get(), &event, H_SETUNIQUE, 1);
  return entries;
}

// The file is read again under a lock, since another chat may have added to it. Returns an errno.
int append_to_file(const std::filesystem::path& file, const std::wstring& message) {
  const auto entries = new_history();
  std::error_code seen_at_open;
  std::filesystem::create_directories(file.parent_path(), seen_at_open);
  const int lock = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock < 0) {
    return errno;
  }
  int code = 0;
  // A link to /dev/null turns a history off, and libedit would change that device's mode.
  if (struct stat status = {}; fstat(lock, &status) == 0 && S_ISREG(status.st_mode)) {
    flock(lock, LOCK_EX);
    HistEventW event;
    history_w(entries.get(), &event, H_LOAD, file.c_str());
    history_w(entries.get(), &event, H_ENTER, message.c_str());
    code = history_w(entries.get(), &event, H_SAVE, file.c_str()) < 0 ? errno : 0;
  }
  close(lock);
  return code;
}

}  // namespace

MessageHistory::MessageHistory(bool is_saved)
    : entries_(new_history()), file_(is_saved ? history_file() : "") {
  if (std::error_code absent; std::filesystem::is_regular_file(file_, absent)) {
    HistEventW event;
    history_w(entries_.get(), &event, H_LOAD, file_.c_str());
  }
}

std::optional<std::wstring> MessageHistory::recall(std::size_t age) const {
  HistEventW event = {};
  for (std::size_t step = 0; step < age; ++step) {
    if (history_w(entries_.get(), &event, step == 0 ? H_FIRST : H_NEXT) < 0) {
      return std::nullopt;
    }
  }
  return age == 0 ? std::nullopt : std::optional<std::wstring>(event.str);
}

void MessageHistory::add(const std::wstring& message) {
  HistEventW event;
  history_w(entries_.get(), &event, H_ENTER, message.c_str());
  if (file_.empty() || message.size() > kMaxSavedCharacters) {
    return;
  }
  if (const int code = append_to_file(file_, message); code != 0) {
    warn(fmt::format("the history is not saved: cannot write {}: {}", file_.string(),
                     std::generic_category().message(code)));
    file_.clear();
  }
}

}  // namespace nextok::cli
