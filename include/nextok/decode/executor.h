#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "nextok/decode/pick_state.h"
#include "nextok/sampling/logits.h"
#include "nextok/token.h"

namespace nextok {

// Values that may not be computed yet. Only the executor that made a handle knows what it means.
enum class LogitsHandle : std::uintptr_t {};
enum class TokenHandle : std::uintptr_t {};

// Runs picks and forward passes for decode(), in the order that they are scheduled, at once or
// later. The loop calls it from one thread, and passes each handle to each call at most once.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor(Executor&&) = delete;
  Executor& operator=(const Executor&) = delete;
  Executor& operator=(Executor&&) = delete;
  virtual ~Executor() = default;

  // If false, the executor calls state.pick() when the logits are ready.
  //
  // If true, it samples on its device, keeps its own history, and reads `state` only inside
  // schedule_pick(). The loop then advances `state` as tokens are confirmed, and does not schedule
  // a pick early if its mask depends on the previous token.
  [[nodiscard]] virtual bool picks_on_device() const { return false; }

  virtual TokenHandle schedule_pick(LogitsHandle logits, PickState& state) = 0;
  virtual LogitsHandle schedule_forward(TokenHandle token) = 0;

  // Waits for this token alone. Throws what its pick, or a forward pass before it, threw.
  virtual Picked confirm(TokenHandle token) = 0;

  // Ends a generation: drops the work that has not started, and returns how many forward passes
  // that was. It does not wait for a pass that is running, but the pick state is not used again.
  virtual std::size_t discard() noexcept = 0;

  // For the runtime, before it touches its cache: waits for the work that is still running, and
  // throws what a discarded forward pass threw. The loop never calls it.
  virtual void drain() = 0;
};

// Consumes one token and returns the logits for the next, valid until it is called again.
using Forward = std::function<Logits(Token token)>;

// An executor for logits in host memory. It serves one generation at a time, and can be reused.
class HostExecutor : public Executor {
 public:
  HostExecutor(const HostExecutor&) = delete;
  HostExecutor(HostExecutor&&) = delete;
  HostExecutor& operator=(const HostExecutor&) = delete;
  HostExecutor& operator=(HostExecutor&&) = delete;
  ~HostExecutor() override;  // Waits for a pass that is running.

  // Wraps the prompt's logits, which must stay valid until the first forward pass.
  LogitsHandle handle_of(Logits prompt_logits);

  TokenHandle schedule_pick(LogitsHandle logits, PickState& state) final;
  LogitsHandle schedule_forward(TokenHandle token) final;
  Picked confirm(TokenHandle token) final;
  std::size_t discard() noexcept final;
  void drain() final;

 protected:
  HostExecutor(Forward forward, bool has_thread);

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

// Runs work on the caller's thread, and only once a token needs it, so no pass is ever wasted.
class InlineExecutor final : public HostExecutor {
 public:
  explicit InlineExecutor(Forward forward) : HostExecutor(std::move(forward), false) {}
};

// Runs work on a thread of its own, so that the model computes while the caller's callbacks run.
class WorkerExecutor final : public HostExecutor {
 public:
  explicit WorkerExecutor(Forward forward) : HostExecutor(std::move(forward), true) {}
};

}  // namespace nextok
