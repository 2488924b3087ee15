#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "decode/text/text_start.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

struct Job;
struct SharedSampling;

// Requests that are decoded together, each with the same number of choices. A reply's index is its
// request's times that number, plus its choice.
class Batch {
 public:
  // Returning false ends that reply there.
  using Callback = std::function<bool(std::size_t index, const Step& step)>;

  // Throws InputError for all that can be refused before any work, and starts none.
  Batch(Engine engine, std::span<const Request> requests, std::size_t choices);
  // For a server, which must bound a request's memory: these prompts take the place of the
  // request's own and share the rest, and the records of logprobs are in the steps alone.
  Batch(Engine engine, Request request, std::span<const std::vector<Token>> prompts,
        std::size_t choices);
  Batch(const Batch&) = delete;
  Batch(Batch&&) = delete;
  Batch& operator=(const Batch&) = delete;
  Batch& operator=(Batch&&) = delete;
  ~Batch();

  [[nodiscard]] decoding::TextStart text_start(std::size_t index) const;

  // Call it once. An error in one reply ends them all.
  std::vector<Reply> run(const Callback& on_step);

 private:
  void add(const Request& request, std::size_t choices,
           std::shared_ptr<const SharedSampling> sampling);

  Engine engine_;
  bool is_lean_ = false;  // It was made for a server.
  std::vector<std::unique_ptr<Job>> jobs_;
};

}  // namespace nextok::engine
