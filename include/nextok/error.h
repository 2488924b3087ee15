#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace nextok {

// The base of every exception that nextok throws. Its message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The caller gave something unusable: an argument, a file, a prompt.
class InputError : public Error {
 public:
  using Error::Error;
  InputError(std::string_view field, const std::string& message)
      : Error(message), field_(std::string(field)) {}

  // The field of a request that is at fault, such as `top_p` or `messages[2].role`, or else empty.
  [[nodiscard]] std::string_view field() const noexcept { return field_.what(); }

 private:
  std::runtime_error field_{""};  // Unlike a string, it is copied without throwing.
};

// A setting is out of range. The message names the setting and its value.
class SettingError : public InputError {
 public:
  using InputError::InputError;
};

// A prompt has more tokens than the context, or the memory for caches, holds.
class ContextExceeded : public InputError {
 public:
  using InputError::InputError;
};

// A row of logits holds NaN or +inf, or has no candidate left.
class LogitsError : public InputError {
 public:
  using InputError::InputError;
};

// The same for NaN or +inf, which is the fault of the model, whatever the settings are.
class BrokenLogits : public LogitsError {
 public:
  using LogitsError::LogitsError;
};

// A key or a value for a KV cache is NaN, or too large for its format.
class Unstorable : public InputError {
 public:
  using InputError::InputError;
};

// The caller asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace nextok
