#include "runtime/llamacpp/llama_model.h"

#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "gguf/checks.h"
#include "nextok/error.h"
#include "runtime/llamacpp/llamacpp.h"

namespace nextok::runtime::llamacpp {
namespace {

thread_local std::string first_error;
std::atomic<Listener> current_listener = nullptr;
std::mutex abort_callback_mutex;

// llama.cpp logs a line in parts, and all but the first may have the level "continued".
void join_lines(ggml_log_level level, std::string_view text, Listener listener) {
  thread_local std::string pending;
  thread_local LogLevel pending_level = LogLevel::info;
  static_assert(GGML_LOG_LEVEL_ERROR - GGML_LOG_LEVEL_DEBUG == static_cast<int>(LogLevel::error));
  if (level >= GGML_LOG_LEVEL_DEBUG && level <= GGML_LOG_LEVEL_ERROR) {
    pending_level = static_cast<LogLevel>(level - GGML_LOG_LEVEL_DEBUG);
  }
  for (const char byte : text) {
    if (byte != '\n') {
      pending += byte;
    } else if (!pending.empty()) {
      listener(pending_level, std::exchange(pending, {}));
    }
  }
}

void capture(ggml_log_level level, const char* text, void* /*user_data*/) {
  if (level == GGML_LOG_LEVEL_ERROR && first_error.empty()) {
    first_error = text;
  }
  if (const Listener listener = current_listener) {
    join_lines(level, text, listener);
  }
}

// llama.cpp checks some metadata with assertions, which abort the process. It also catches
// exceptions and reports them as errors, so while this lives a failed assertion throws.
class AssertionsThrow {
 public:
  AssertionsThrow() : lock_(abort_callback_mutex), previous_(ggml_set_abort_callback(fail)) {}
  AssertionsThrow(const AssertionsThrow&) = delete;
  AssertionsThrow& operator=(const AssertionsThrow&) = delete;
  ~AssertionsThrow() { ggml_set_abort_callback(previous_); }

 private:
  static void fail(const char* message) {
    // The message starts with a source path of the machine that built llama.cpp.
    const std::string_view text = message;
    throw std::runtime_error(std::string(text.substr(text.rfind('/', text.find(':')) + 1)));
  }

  std::scoped_lock<std::mutex> lock_;
  ggml_abort_callback_t previous_;
};

}  // namespace

void start_llama() {
  static std::once_flag once;
  std::call_once(once, [] {
    llama_log_set(capture, nullptr);
    llama_backend_init();
    // A build that has its back ends as plug-ins starts with none.
    if (ggml_backend_reg_count() == 0) {
      ggml_backend_load_all();
    }
  });
}

void listen(Listener listener) { current_listener = listener; }

std::string take_llama_error() {
  std::string line = std::exchange(first_error, {});
  line = line.substr(0, line.find('\n'));
  // Lines start with the name of the function that logged them.
  if (const auto colon = line.find(": "); colon != std::string::npos && colon < line.find(' ')) {
    line.erase(0, colon + 2);
  }
  return line;
}

llama_model_ptr load_llama_model(const gguf::File& file, const llama_model_params& params) {
  gguf::check_metadata(file);
  start_llama();
  take_llama_error();
  llama_model_ptr model;
  try {
    const AssertionsThrow guard;
    model.reset(llama_model_load_from_file(file.path().c_str(), params));
  } catch (const std::runtime_error& error) {
    first_error = error.what();
  }
  if (model) {
    return model;
  }
  if (params.progress_callback != nullptr &&
      !params.progress_callback(0, params.progress_callback_user_data)) {
    throw Cancelled();
  }
  throw InputError(
      fmt::format("llama.cpp cannot load {}: {}", file.path().string(), take_llama_error()));
}

llama_context_ptr make_llama_context(llama_model& model, const llama_context_params& params) {
  take_llama_error();
  try {
    const AssertionsThrow guard;
    return llama_context_ptr(llama_init_from_model(&model, params));
  } catch (const std::runtime_error& error) {
    first_error = error.what();
    return nullptr;
  }
}

int decode_with_checks(llama_context& context, const llama_batch& batch) {
  try {
    const AssertionsThrow guard;
    return llama_decode(&context, batch);
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("llama.cpp cannot run the model: {}", error.what()));
  }
}

}  // namespace nextok::runtime::llamacpp
