#pragma once

#include <chrono>
#include <string>

#include "model/reporter.h"

namespace nextok::model::hub {

// A failure that is worth a retry: a lost connection, a stall or a busy server.
class Transient : public Error {
 public:
  explicit Transient(const std::string& message, std::chrono::seconds wait = {})
      : Error(message), wait_(wait) {}

  // How long the server asked the client to wait.
  [[nodiscard]] std::chrono::seconds wait() const { return wait_; }

 private:
  std::chrono::seconds wait_;
};

// Paces the attempts at one request.
class Retry {
 public:
  explicit Retry(const Reporter& reporter) : reporter_(&reporter) {}

  // Warns and waits, longer each time; after too many failures in a row, throws.
  void after(const Transient& failure);
  // Call this when an attempt got further than any before it.
  void reset() { failures_ = 0; }

  template <typename Attempt>
  auto run(const Attempt& attempt) {
    while (true) {
      try {
        return attempt();
      } catch (const Transient& failure) {
        after(failure);
      }
    }
  }

 private:
  const Reporter* reporter_;
  unsigned failures_ = 0;
};

}  // namespace nextok::model::hub
