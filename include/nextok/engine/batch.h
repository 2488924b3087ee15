#pragma once

// Any number of independent requests, answered in order. See docs/guides/batches.md.

#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nextok/chat.h"
#include "nextok/engine/prepare.h"

namespace nextok {

struct BatchResult {
  std::vector<Reply> replies = {};         // As ReplyStream::run() gives them.
  std::vector<ChatMessage> messages = {};  // One for each reply, if the prompt was messages.
  std::exception_ptr error = {};           // If it is set, there are no replies.
};

// Keeps an engine's batch full. Add requests while there is room, and take their results:
//
//   while (more || batch.size() != 0) {
//     if (more && batch.has_room()) {
//       more = add_next(batch);
//     } else if (const auto result = batch.take(100ms)) {
//       use(*result);
//     }
//   }
//
// Memory then does not grow with the number of requests. One thread uses it at a time.
class Batch {
 public:
  explicit Batch(const Engine& engine);
  Batch(const Batch&) = delete;
  Batch(Batch&& other) noexcept;
  Batch& operator=(const Batch&) = delete;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();  // Cancels what is left, and waits for the step in progress.

  // False while enough requests wait to start, or too many results wait for an earlier one.
  [[nodiscard]] bool has_room() const;

  // How many results are still to be taken.
  [[nodiscard]] std::size_t size() const;

  // A request that fails ends no other. Its `cancel` is not used: destroy the batch instead.
  void add(PreparedRequest request);

  // Holds the place of a request that could not be read or prepared.
  void add_error(std::exception_ptr error);

  // The result of the oldest request. Nothing if that is still running after `wait`, or as soon as
  // there may be room again.
  std::optional<BatchResult> take(std::chrono::milliseconds wait);

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace nextok
