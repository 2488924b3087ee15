#include "cli/terminal/ghost_editor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "cli/terminal/console.h"
#include "cli/terminal/suggester.h"
#include "cli/terminal/terminal.h"

namespace nextok::cli {
namespace {

constexpr char kEscape = '\x1b';
constexpr char kDelete = '\x7f';
constexpr char control(char letter) { return static_cast<char>(letter - 'A' + 1); }

constexpr std::chrono::milliseconds kBusyWait{4};
// This is also the timeout that tells the Escape key from the start of an escape sequence.
constexpr std::chrono::milliseconds kIdleWait{100};

// The start of the text that fits once it is made displayable.
std::string_view prefix_that_fits(std::string_view text, std::size_t columns) {
  std::size_t end = 0;
  for (std::size_t width = 0; end != text.size();) {
    const std::size_t size = base::next_char_start(text, end + 1) - end;
    width += width_of(displayable(text.substr(end, size)));
    if (width > columns) {
      break;
    }
    end += size;
  }
  return text.substr(0, end);
}

std::string_view suffix_that_fits(std::string_view text, std::size_t columns) {
  std::size_t start = text.size();
  for (std::size_t width = 0; start != 0;) {
    const std::size_t size = start - base::char_start(text, start - 1);
    width += width_of(text.substr(start - size, size));
    if (width > columns) {
      break;
    }
    start -= size;
  }
  return text.substr(start);
}

// Edits the text, and shows the suggestion (the "ghost") dimmed after it. The current line takes
// one row, and scrolls sideways.
class Editor {
 public:
  explicit Editor(std::string& text) : text_(&text) {
    std::string_view rest = text;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      terminal_.write(displayable(rest.substr(0, end)) + "\n");
      rest.remove_prefix(end + 1);
    }
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { leave_line(); }

  void run(Suggester& suggester) {
    for (auto last_key = std::chrono::steady_clock::now(); !done_;) {
      throw_if_interrupted();
      if (std::exchange(edited_, false)) {
        suggester.request(*text_);
      }
      if (std::optional<Suggester::Update> update = suggester.poll()) {
        show(std::move(*update));
      }
      draw();
      const auto keys = terminal_.read(suggester.busy() ? kBusyWait : kIdleWait);
      done_ = !keys;
      const auto now = std::chrono::steady_clock::now();
      if (keys && !keys->empty()) {
        last_key = now;
        std::ranges::for_each(*keys, [this](char byte) { handle_byte(byte); });
      } else if (now - last_key >= kIdleWait) {
        escape_sequence_.clear();
      }
    }
  }

 private:
  [[nodiscard]] std::size_t line_start() const { return text_->rfind('\n') + 1; }
  [[nodiscard]] std::string line() const { return displayable(text_->substr(line_start())); }
  [[nodiscard]] std::string ghost() const { return ghosts_.empty() ? "" : ghosts_[chosen_]; }

  void show(Suggester::Update update) {
    if (update.is_final || !ghost().starts_with(update.candidates.front())) {
      ghosts_ = std::move(update.candidates);
      chosen_ = 0;
    }
  }

  void draw() {
    const std::size_t columns = terminal_.columns() - 1;
    const std::string whole = line();
    const std::string_view typed = suffix_that_fits(whole, columns - columns / 3);
    shown_ = prefix_that_fits(ghost(), columns - width_of(typed));
    const std::string frame =
        fmt::format("\r{0}\x1b[2m{1}\x1b[0m\x1b[K\r{0}", typed, displayable(shown_));
    if (frame != last_frame_) {
      terminal_.write(last_frame_ = frame);
    }
  }

  void leave_line() {
    terminal_.write("\r\x1b[K" + line() + "\n");
    last_frame_.clear();
  }

  void handle_byte(char byte) {
    const bool is_control = static_cast<unsigned char>(byte) < 0x20 || byte == kDelete;
    if (done_) {
      return;
    }
    if (is_control) {
      escape_sequence_.clear();
      handle_control_key(byte);
    } else if (!escape_sequence_.empty()) {
      continue_escape(byte);
    } else {
      std::string characters;
      decoder_.push({&byte, 1}, characters);
      insert(characters);
    }
  }

  void handle_control_key(char key) {
    switch (key) {
      case kEscape:
        escape_sequence_ = key;
        break;
      case '\t':
        insert(std::string(shown_));
        break;
      case '\r':
      case '\n':
        insert("\n");
        break;
      case kDelete:
      case '\b':
        erase_character();
        break;
      case control('U'):
        text_->erase(line_start());
        after_edit("");
        break;
      case control('Z'):
        leave_line();
        terminal_.suspend();
        break;
      case control('C'):
        raise(SIGINT);
        throw Cancelled();
      case control('D'):
        done_ = true;
        break;
      default:
        break;
    }
  }

  // An arrow key is ESC [ or ESC O, then parameters perhaps, and a letter.
  void continue_escape(char byte) {
    escape_sequence_ += byte;
    if (escape_sequence_.size() == 2 ? byte == '[' || byte == 'O' : byte < '@') {
      return;
    }
    if (escape_sequence_.size() > 2 && !ghosts_.empty()) {
      if (byte == 'A' || byte == 'B') {
        chosen_ = (chosen_ + (byte == 'B' ? 1 : ghosts_.size() - 1)) % ghosts_.size();
        shown_.clear();
      } else if (byte == 'C') {
        insert(shown_.substr(0, shown_.find(' ', shown_.find_first_not_of(' '))));
      }
    }
    escape_sequence_.clear();
  }

  void after_edit(std::string rest_of_ghost) {
    ghosts_ = {std::move(rest_of_ghost)};
    chosen_ = 0;
    shown_.clear();
    edited_ = true;
  }

  // A ghost that agrees with what is typed stays, so that it does not flicker.
  void insert(const std::string& added) {
    if (added.empty()) {
      return;
    }
    const std::string old = ghost();
    const std::string seen = shown_;
    after_edit(old.starts_with(added) ? old.substr(added.size()) : "");
    shown_ = seen.starts_with(added) ? seen.substr(added.size()) : "";
    for (const char byte : added) {
      if (byte == '\n') {
        leave_line();
      }
      *text_ += byte;
    }
  }

  void erase_character() {
    if (text_->empty()) {
      return;
    }
    const bool joins_lines = text_->back() == '\n';
    text_->resize(base::char_start(*text_, text_->size() - 1));
    after_edit("");
    if (joins_lines) {
      const std::size_t rows =
          (std::max<std::size_t>(1, width_of(line())) - 1) / terminal_.columns();
      terminal_.write(fmt::format("\r\x1b[{}A\x1b[J", rows + 1));
      last_frame_.clear();
    }
  }

  Terminal terminal_;
  std::string* text_;
  std::vector<std::string> ghosts_;
  std::size_t chosen_ = 0;
  std::string shown_;  // The part of the ghost that is on the screen, and so may be accepted.
  std::string last_frame_;
  std::string escape_sequence_;  // The bytes read so far.
  base::Utf8Decoder decoder_;
  bool edited_ = true;
  bool done_ = false;
};

}  // namespace

void check_can_edit(const DecodeSettings& settings) {
  if (!Terminal::is_available()) {
    throw InputError("--interactive needs a terminal, on standard input and on output or error");
  }
  if (settings.logprob_level != LogprobLevel::off) {
    throw InputError("--interactive shows no logprobs");
  }
}

void edit_with_ghost_text(const Engine& engine, std::string_view text,
                          const CompleteOptions& options) {
  log("Tab accepts, Right accepts a word, Up and Down choose a candidate, Ctrl-D ends");
  std::string typed = base::to_utf8(text);
  Suggester suggester(engine, options);
  std::exception_ptr failure;
  try {
    Editor(typed).run(suggester);
  } catch (...) {
    failure = std::current_exception();
  }
  std::ranges::for_each(suggester.warnings(), warn);
  if (isatty(STDOUT_FILENO) == 0 && !interrupt_flag()) {
    print(typed + "\n");
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace nextok::cli
