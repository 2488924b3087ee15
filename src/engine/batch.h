#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "nextok/engine/engine.h"

namespace nextok::engine {

struct Job;

// Requests that are decoded together, each with the same number of choices. A reply's index is its
// request's times that number, plus its choice.
class Batch {
 public:
  // Returning false ends that reply there.
  using Callback = std::function<bool(std::size_t index, const Step& step)>;

  // Throws InputError for all that can be refused before any work, and starts none.
  Batch(Engine engine, std::span<const Request> requests, std::size_t choices);
  Batch(const Batch&) = delete;
  Batch(Batch&&) = delete;
  Batch& operator=(const Batch&) = delete;
  Batch& operator=(Batch&&) = delete;
  ~Batch();

  // Call it once. An error in one reply ends them all.
  std::vector<Reply> run(const Callback& on_step);

 private:
  Engine engine_;
  std::vector<std::unique_ptr<Job>> jobs_;
};

}  // namespace nextok::engine
