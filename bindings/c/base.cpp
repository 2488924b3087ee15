#include <array>
#include <mutex>
#include <new>

#include "base/utf8.h"
#include "boundary.h"
#include "nextok/engine/sequence.h"

struct nextok_cancel : nextok::c::Handle<nextok::c::Kind::cancel> {
  nextok::c::CancelFlag flag = std::make_shared<std::atomic<bool>>(false);
};

namespace nextok::c {
namespace {

// No struct is nearly this large, so a larger struct_size was left uninitialised.
constexpr std::size_t kMaxStructBytes = 4096;

// A fixed array works when memory has run out and, having no destructor, in calls made at exit.
thread_local std::array<char, 2048> last_error = {};

struct Log {
  std::recursive_mutex mutex;
  nextok_log_callback callback = nullptr;
  void* user = nullptr;
};

Log& global_log() {
  static Log instance;
  return instance;
}

nextok_status set_last_error(nextok_status status, const char* message) noexcept {
  const std::string_view text = std::string_view(message).substr(0, last_error.size() - 1);
  last_error.at(text.copy(last_error.data(), text.size() - base::unfinished_bytes(text))) = 0;
  return status;
}

}  // namespace

nextok_status fail() noexcept {
  try {
    throw;
  } catch (const SettingError& error) {
    return set_last_error(NEXTOK_ERROR_SETTING, error.what());
  } catch (const LogitsError& error) {
    return set_last_error(NEXTOK_ERROR_LOGITS, error.what());
  } catch (const SnapshotError& error) {
    return set_last_error(NEXTOK_ERROR_SNAPSHOT, error.what());
  } catch (const InputError& error) {
    return set_last_error(NEXTOK_ERROR_INPUT, error.what());
  } catch (const Cancelled& error) {
    return set_last_error(NEXTOK_ERROR_CANCELLED, error.what());
  } catch (const NotLoaded& error) {
    return set_last_error(NEXTOK_ERROR_NOT_LOADED, error.what());
  } catch (const std::bad_alloc&) {
    return set_last_error(NEXTOK_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return set_last_error(NEXTOK_ERROR_FAILED, error.what());
  } catch (...) {
    return set_last_error(NEXTOK_ERROR_FAILED, "a callback threw an exception");
  }
}

void refuse(std::string_view argument, std::string_view cause) {
  throw InputError(std::string(argument).append(" ").append(cause));
}

void log(nextok_log_level level, const std::string& line) {
  const std::scoped_lock lock(global_log().mutex);
  if (global_log().callback != nullptr) {
    global_log().callback(global_log().user, level, line.c_str());
  }
}

std::vector<std::string> strings_of(const char* const* texts, std::size_t count,
                                    std::string_view name) {
  std::vector<std::string> strings;
  for (const char* text : span_of(texts, count, name)) {
    strings.emplace_back(string_of(text, "a string of " + std::string(name)));
  }
  return strings;
}

void read_sized(const void* given, void* known, std::size_t known_size, std::string_view name) {
  const std::size_t size = *static_cast<const std::size_t*>(given);
  if (size < sizeof size || size > kMaxStructBytes || size % alignof(std::size_t) != 0) {
    refuse(name, "has a struct_size of " + std::to_string(size) + "; set it to its sizeof");
  }
  const std::string_view bytes(static_cast<const char*>(given), size);
  if (const auto set = bytes.find_first_not_of('\0', known_size); set != std::string_view::npos) {
    refuse(name, "sets a field at byte " + std::to_string(set) +
                     ", which nextok " NEXTOK_VERSION " does not have");
  }
  std::memcpy(known, given, std::min(size, known_size));
}

CancelFlag flag_of(const nextok_cancel* optional) {
  return optional != nullptr ? handle_of(optional, "cancel").flag : nullptr;
}

}  // namespace nextok::c

namespace c = nextok::c;

const char* nextok_last_error() { return c::last_error.data(); }

const char* nextok_version() { return NEXTOK_VERSION; }

nextok_bool nextok_has_engine() { return NEXTOK_HAS_ENGINE; }

nextok_bool nextok_has_llama_cpp() { return NEXTOK_HAS_LLAMA_CPP; }

void nextok_set_log(nextok_log_callback callback, void* user) {
  const std::scoped_lock lock(c::global_log().mutex);
  c::global_log().callback = callback;
  c::global_log().user = user;
}

nextok_status nextok_cancel_new(nextok_cancel** out) {
  return c::guard_out(out, [] { return new nextok_cancel; });
}

nextok_status nextok_cancel_set(nextok_cancel* cancel, nextok_bool raised) {
  return c::guard([&] { *c::handle_of(cancel, "cancel").flag = raised != 0; });
}

void nextok_cancel_free(nextok_cancel* cancel) { c::free_handle(cancel); }
