#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "engine/scheduler/batcher.h"
#include "engine/scheduler/job.h"

namespace nextok::engine {

// The one thread that uses the runtime. It runs no callback of a caller's: steps wait in their
// job until the caller takes them.
class Decoder {
 public:
  Decoder(runtime::Runtime& runtime, const EngineOptions& options);
  Decoder(const Decoder&) = delete;
  Decoder(Decoder&&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  Decoder& operator=(Decoder&&) = delete;
  ~Decoder();

  [[nodiscard]] EngineCounters counters() const;
  // Makes it take a step even with no job, which frees the caches of scopes that have ended.
  void wake();

 private:
  friend class Submission;

  void loop();
  void gather(std::vector<Turn>& turns);
  void publish(std::span<Turn> turns);

  std::size_t parallel_;
  Batcher batcher_;
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Job*> jobs_;
  std::uint64_t tickets_ = 0;
  EngineCounters counters_;
  bool changed_ = false;
  bool stopping_ = false;
  std::condition_variable stepped_;
  std::thread thread_;
};

// Lends jobs to the decoder for as long as it lives. They count as one request in sharing its
// steps.
class Submission {
 public:
  Submission(Decoder& decoder, std::span<Job* const> jobs, std::size_t most_ready);
  Submission(const Submission&) = delete;
  Submission(Submission&&) = delete;
  Submission& operator=(const Submission&) = delete;
  Submission& operator=(Submission&&) = delete;
  ~Submission();

  // Waits until a step is ready, or every job is done. Throws Cancelled, or a job's error once the
  // steps before it have been taken.
  void wait();
  // The same, and takes that step. The jobs take turns.
  std::optional<Step> take();
  [[nodiscard]] Job& last_taken() const { return *jobs_.back(); }

  // Takes one job back early.
  void withdraw(Job& job);

 private:
  Job* wait(std::unique_lock<std::mutex>& lock);
  void withdraw(std::span<Job* const> jobs);

  Decoder* decoder_;
  std::vector<Job*> jobs_;
};

}  // namespace nextok::engine
