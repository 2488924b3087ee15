// libedit does the editing. It knows nothing of pastes, so this file reads the keys for it.

#include "cli/terminal/line_editor.h"

#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <exception>
#include <utility>

#include "base/utf8.h"
#include "cli/files/text_input.h"
#include "cli/terminal/console.h"
#include "cli/terminal/history.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/wide_text.h"

namespace nextok::cli {
namespace {

constexpr std::string_view kPasteEnd = "\x1b[201~";
// No keyboard sends these. A handler pushes one to have libedit run the action that is bound to it.
constexpr const wchar_t* kLineUpKey = L"\x1b[901~";
constexpr const wchar_t* kLineDownKey = L"\x1b[902~";
constexpr const wchar_t* kSearchKey = L"\x1b[903~";
// Debian 12's libedit keeps only this much of a message while it shows the history.
constexpr std::size_t kMaxKeptBySearch = 1023;
constexpr std::chrono::milliseconds kKeyWait{100};
// A terminal sends a paste in pieces that are closer together than anybody types.
constexpr std::chrono::milliseconds kBurstWait{10};

// The bytes that a key sends are text unless they start with one of these.
bool is_editing_key(char byte) {
  return (static_cast<unsigned char>(byte) < ' ' && byte != '\t' && byte != '\r' && byte != '\n') ||
         byte == '\x7f';
}

// Terminals send a line break as CR, and some keep a CRLF of the clipboard.
std::string with_newlines(std::string_view pasted) {
  std::string text;
  char previous = 0;
  for (const char byte : pasted) {
    if (std::exchange(previous, byte) != '\r' || byte != '\n') {
      text += byte == '\r' ? '\n' : byte;
    }
  }
  return text;
}

}  // namespace

class LineEditor::State {
 public:
  explicit State(Options options)
      : is_command_(std::move(options.is_command)), history_(options.saves_history) {
    FILE* screen = isatty(STDOUT_FILENO) != 0 ? stdout : stderr;
    editor_.reset(el_init("nextok", stdin, screen, notices_ ? notices_.get() : stderr));
    if (!editor_) {
      throw Error("cannot start the line editor");
    }
    EditLine* editor = editor_.get();
    // The terminals that are too new for the system's database all follow xterm.
    if (el_set(editor, EL_TERMINAL, static_cast<const char*>(nullptr)) != 0) {
      el_set(editor, EL_TERMINAL, "xterm");
    }
    el_wset(editor, EL_CLIENTDATA, this);
    el_wset(editor, EL_EDITOR, L"emacs");
    el_wset(editor, EL_HIST, history_w, history_.get());
    el_wset(editor, EL_PROMPT, +[](EditLine* /*editor*/) { return L"> "; });
    el_wset(editor, EL_GETCFN, &on_read);
    el_set(editor, EL_SETTY, "-d", "-isig", "-icrnl", "-inlcr", nullptr);
    bind_keys();
  }

  std::optional<std::string> read() {
    const wchar_t* line = nullptr;
    int size = 0;
    {
      Terminal terminal;
      el_set(editor_.get(), EL_PREP_TERM, 1);  // Or it would do so only after the prompt.
      terminal.mark_pastes();
      terminal_ = &terminal;
      age_ = 0;
      follow_width();
      line = el_wgets(editor_.get(), &size);
      if (line == nullptr) {
        terminal.write("\n");
      }
      terminal_ = nullptr;
    }
    if (failure_) {
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    if (line == nullptr) {
      return std::nullopt;
    }
    std::wstring message(line, static_cast<std::size_t>(size));
    message.erase(message.find_last_not_of(L'\n') + 1);
    std::string bytes = narrow(message);
    if (bytes.find_first_not_of(" \t\n") != std::string::npos && base::is_utf8(bytes) &&
        bytes.find('\0') == std::string::npos && !is_command_(bytes)) {
      history_.add(message);
    }
    return bytes;
  }

 private:
  using Handler = unsigned char (State::*)();

  static State& of(EditLine* editor) {
    void* state = nullptr;
    el_wget(editor, EL_CLIENTDATA, &state);
    return *static_cast<State*>(state);
  }

  // An exception cannot pass through C, so it waits in failure_.
  static int on_read(EditLine* editor, wchar_t* key) {
    State& state = of(editor);
    try {
      return state.next_key(*key) ? 1 : 0;
    } catch (...) {
      state.failure_ = std::current_exception();
      return 0;
    }
  }

  template <Handler Handle>
  static unsigned char on_key(EditLine* editor, wint_t /*key*/) {
    State& state = of(editor);
    try {
      return (state.*Handle)();
    } catch (...) {
      state.failure_ = std::current_exception();
      return CC_EOF;
    }
  }

  void bind(const wchar_t* key, const wchar_t* action) {
    el_wset(editor_.get(), EL_BIND, key, action, nullptr);
  }

  template <Handler Handle>
  void bind(const wchar_t* key, const wchar_t* name) {
    el_wset(editor_.get(), EL_ADDFN, name, name, &on_key<Handle>);
    bind(key, name);
  }

  void bind_keys() {
    bind<&State::enter>(L"^M", L"nextok-enter");
    bind<&State::insert_newline>(L"\\e^M", L"nextok-newline");
    bind<&State::paste>(L"\\e[200~", L"nextok-paste");
    bind<&State::interrupt>(L"^C", L"nextok-interrupt");
    bind<&State::suspend>(L"^Z", L"nextok-suspend");
    bind<&State::search>(L"^R", L"nextok-search");
    bind<&State::up>(L"^P", L"nextok-up");
    bind<&State::down>(L"^N", L"nextok-down");
    for (const auto& [key, action] : {std::pair{L"\\e[A", L"nextok-up"},
                                      {L"\\eOA", L"nextok-up"},
                                      {L"\\e[B", L"nextok-down"},
                                      {L"\\eOB", L"nextok-down"},
                                      {kLineUpKey, L"ed-prev-line"},
                                      {kLineDownKey, L"ed-next-line"},
                                      {kSearchKey, L"em-inc-search-prev"}}) {
      bind(key, action);
    }
    // These differ from readline's keys by default, or are missing.
    for (const auto& [key, action] : {std::pair{L"^I", L"ed-insert"},
                                      {L"^W", L"ed-delete-prev-word"},
                                      {L"\\e[1~", L"ed-move-to-beg"},
                                      {L"\\e[3~", L"ed-delete-next-char"},
                                      {L"\\e[4~", L"ed-move-to-end"},
                                      {L"\\e[1;5C", L"em-next-word"},
                                      {L"\\e[1;5D", L"ed-prev-word"}}) {
      bind(key, action);
    }
  }

  void follow_width() {
    if (const std::size_t now = terminal_->columns(); std::exchange(columns_, now) != now) {
      el_resize(editor_.get());
    }
  }

  // Returns whether bytes came.
  bool read_within(std::chrono::milliseconds wait) {
    throw_if_interrupted();
    const std::optional<std::string> bytes = terminal_->read(wait);
    is_closed_ = !bytes;
    pending_ += bytes.value_or("");
    return bytes && !bytes->empty();
  }

  // False if the terminal has closed.
  bool next_key(wchar_t& key) {
    while (pending_.size() == base::unfinished_bytes(pending_)) {
      read_within(kKeyWait);
      if (is_closed_) {
        return false;
      }
      follow_width();
    }
    key = widen(std::string_view(pending_).substr(0, 4)).front();
    pending_.erase(0, pending_.starts_with("\r\n") ? 2 : narrow({&key, 1}).size());
    key = key == L'\n' ? L'\r' : key;  // enter() decides when libedit gets its LF.
    return true;
  }

  [[nodiscard]] std::wstring_view typed() const {
    const LineInfoW* line = el_wline(editor_.get());
    return {line->buffer, line->lastchar};
  }

  unsigned char insert(std::string_view text) {
    if (!text.empty() && el_winsertstr(editor_.get(), widen(text).c_str()) != 0) {
      throw std::bad_alloc();
    }
    return CC_REFRESH;
  }

  unsigned char replace_message(std::wstring_view message) {
    const int size = static_cast<int>(typed().size());
    el_cursor(editor_.get(), size);
    el_deletestr(editor_.get(), size);
    return insert(narrow(message));
  }

  unsigned char press(const wchar_t* key) {
    el_wpush(editor_.get(), key);
    return CC_NORM;
  }

  unsigned char insert_newline() { return insert("\n"); }

  // Takes the text that came in one burst with an Enter, but for a last line break and for
  // commands. That is a paste which was not marked, as one made during a reply is not.
  std::string take_burst() {
    while (pending_.size() <= kMaxTextBytes && read_within(kBurstWait)) {
    }
    const std::string_view text(pending_.begin(), std::ranges::find_if(pending_, is_editing_key));
    const auto skip_break = [&](std::size_t at) {
      return at + (text.substr(at, 2) == "\r\n" ? 2 : 1);
    };
    std::size_t taken = 0;
    std::string lines;
    for (std::size_t start = 0; start < text.size();) {
      const std::size_t end = std::min(text.size(), text.find_first_of("\r\n", start));
      const std::string_view line = text.substr(start, end - start);
      if (is_command_(line)) {
        break;
      }
      lines.append("\n").append(line);
      taken = end;
      start = skip_break(end);
    }
    pending_.erase(0, taken);
    return lines;
  }

  unsigned char enter() {
    const LineInfoW* line = el_wline(editor_.get());
    const bool continues = line->cursor == line->lastchar && typed().ends_with(L'\\');
    // After a burst, the line break that was left is a real Enter.
    if (!std::exchange(ends_burst_, false) && !is_command_(narrow(typed())) && !continues) {
      if (const std::string lines = take_burst(); !lines.empty()) {
        ends_burst_ = pending_.starts_with('\r') || pending_.starts_with('\n');
        return insert(lines);
      }
    }
    if (continues) {
      el_deletestr(editor_.get(), 1);
      return insert_newline();
    }
    return press(L"\n");
  }

  unsigned char paste() {
    std::size_t searched = 0;
    std::size_t end = 0;
    while ((end = pending_.find(kPasteEnd, searched)) == std::string::npos && !is_closed_) {
      // What is beyond the limit is dropped. Enough stays for the message to be refused.
      if (pending_.size() > 3 * kMaxTextBytes) {
        pending_.erase(2 * kMaxTextBytes + 2, kMaxTextBytes / 2);
      }
      searched = pending_.size() - std::min(pending_.size(), kPasteEnd.size());
      read_within(kKeyWait);
    }
    const std::string text = with_newlines(std::string_view(pending_).substr(0, end));
    pending_.erase(0, end == std::string::npos ? end : end + kPasteEnd.size());
    return insert(text);
  }

  unsigned char interrupt() {
    if (typed().empty()) {
      raise(SIGINT);
      throw_if_interrupted();
    }
    age_ = 0;
    return replace_message({});
  }

  unsigned char search() {
    return typed().size() > kMaxKeptBySearch ? CC_ERROR : press(kSearchKey);
  }

  // The arrows move within a message of several lines, unless it has just been brought back.
  [[nodiscard]] bool moves_within(bool is_up) const {
    const LineInfoW* line = el_wline(editor_.get());
    const std::wstring_view ahead = is_up ? std::wstring_view(line->buffer, line->cursor)
                                          : std::wstring_view(line->cursor, line->lastchar);
    return ahead.find(L'\n') != std::wstring_view::npos &&
           (line->cursor != line->lastchar || history_.recall(age_) != typed());
  }

  // libedit's own Up and Down can lose the message that is being written.
  unsigned char up() {
    if (moves_within(true)) {
      return press(kLineUpKey);
    }
    const std::optional<std::wstring> older = history_.recall(age_ + 1);
    if (!older) {
      return CC_ERROR;
    }
    if (age_++ == 0) {
      draft_ = typed();
    }
    return replace_message(*older);
  }

  unsigned char down() {
    if (moves_within(false)) {
      return press(kLineDownKey);
    }
    return age_ == 0 ? CC_ERROR : replace_message(history_.recall(--age_).value_or(draft_));
  }

  unsigned char suspend() {
    terminal_->suspend();
    return CC_REDISPLAY;
  }

  std::function<bool(std::string_view)> is_command_;
  MessageHistory history_;
  // libedit's complaints of an unknown terminal, which is handled above.
  std::unique_ptr<FILE, int (*)(FILE*)> notices_{std::fopen("/dev/null", "w"), std::fclose};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr, el_end};
  Terminal* terminal_ = nullptr;  // Only during read().
  std::size_t columns_ = 0;
  std::string pending_;  // Bytes that libedit has not had yet.
  std::size_t age_ = 0;  // Of the message from the history that is shown, or 0.
  std::wstring draft_;   // What was typed before it.
  bool is_closed_ = false;
  bool ends_burst_ = false;
  std::exception_ptr failure_;
};

LineEditor::LineEditor(Options options) {
  const Utf8Locale utf8;
  state_ = std::make_unique<State>(std::move(options));
}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read() {
  const Utf8Locale utf8;
  return state_->read();
}

}  // namespace nextok::cli
