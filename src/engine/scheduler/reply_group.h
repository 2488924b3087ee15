#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "nextok/engine/engine.h"

namespace nextok::engine {

struct Job;
struct SharedSampling;

// The replies of one call: some prompts, each with the same number of choices. It makes a Job for
// each, and the scheduler treats them all as one request. A reply's index is
// prompt * choices + choice.
class ReplyGroup {
 public:
  // Returning false ends that reply there.
  using Callback = std::function<bool(std::size_t index, const Step& step)>;

  // Both constructors check the requests, and throw InputError. No work starts before run().
  ReplyGroup(Engine engine, std::span<const Request> requests, std::size_t choices);
  // Uses less memory, for a server. The prompts replace the request's own and share its settings,
  // and each token's logprobs are only in its Step, not in the Reply.
  ReplyGroup(Engine engine, Request request, std::span<const std::vector<Token>> prompts,
             std::size_t choices);
  ReplyGroup(const ReplyGroup&) = delete;
  ReplyGroup& operator=(const ReplyGroup&) = delete;
  ~ReplyGroup();

  // Call it once. An error in one reply ends them all.
  std::vector<Reply> run(const Callback& on_step);

 private:
  void add(const Request& request, std::size_t choices,
           std::shared_ptr<const SharedSampling> sampling);

  Engine engine_;
  bool saves_memory_ = false;  // Set by the second constructor.
  std::vector<std::unique_ptr<Job>> jobs_;
};

}  // namespace nextok::engine
