#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nextok/engine/request.h"
#include "nextok/error.h"
#include "nextok/token.h"

namespace nextok {

// A snapshot is damaged, or was made with another model, runtime or cache type.
class SnapshotError : public InputError {
 public:
  using InputError::InputError;
};

// A snapshot holds neither of these. They are as in Request.
struct RestoreOptions {
  std::string cache_scope = {};
  const std::atomic<bool>* cancel = nullptr;
};

// A prompt and its reply so far. Any thread may call it; calls other than cancel() take turns, so
// a callback of run() may call only that. After Cancelled or any other error it is still usable,
// and next() goes on from the last token that was handed out. It may outlive its Engine.
class Sequence {
 public:
  Sequence(const Sequence&) = delete;
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(const Sequence&) = delete;
  Sequence& operator=(Sequence&& other) noexcept;
  ~Sequence();  // Its cache stays, for other prompts to reuse.

  // Starts over with this prompt, and evaluates what no cache holds of it. Throws InputError, with
  // the sequence as it was, for a request that cannot be served.
  void feed(const Request& request);

  // The next token, or nothing once the reply has finished.
  std::optional<Step> next();

  // Streams the rest of the reply, and returns the whole of it.
  Reply run(const StepCallback& on_step = {});

  // Ends the reply where it is, and returns it with the text that was held back.
  Reply finish();

  // The prompt, less what healing took off, and then the tokens that were handed out.
  [[nodiscard]] std::vector<Token> tokens() const;

  // Keeps the first `length` of tokens(), at least one. The reply goes on from there.
  void trim(std::size_t length);

  // An independent copy, which goes on as this one would. With another `choice`, the tokens that
  // follow are drawn with that choice's random numbers.
  [[nodiscard]] Sequence fork(std::optional<std::uint32_t> choice = {}) const;

  // The call that is running now, if any, throws Cancelled within one step of the scheduler.
  void cancel();

  // docs/guides/snapshots.md describes these. A file is written whole or not at all.
  [[nodiscard]] std::size_t snapshot_size() const;
  [[nodiscard]] std::vector<std::byte> save() const;
  void save(const std::filesystem::path& file) const;

  // These throw SnapshotError, with the sequence as it was. A snapshot cannot hold constraints, so
  // give them again for an unfinished reply that had any.
  void restore(std::span<const std::byte> snapshot, const ConstraintMaker& constraints = {},
               const RestoreOptions& options = {});
  void restore(const std::filesystem::path& file, const ConstraintMaker& constraints = {},
               const RestoreOptions& options = {});

 private:
  friend class Engine;
  struct State;

  explicit Sequence(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace nextok
