#pragma once

#include <stdexcept>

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
};

// A setting is out of range. The message names the setting and its value.
class SettingError : public InputError {
 public:
  using InputError::InputError;
};

// A row of logits holds NaN or +inf, or has no candidate left.
class LogitsError : public InputError {
 public:
  using InputError::InputError;
};

// The caller asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace nextok
