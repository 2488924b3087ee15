// Decodes a prepared request's replies, and hands out their events.

#include <fmt/format.h>

#include <utility>

#include "engine/reply/layout.h"
#include "engine/scheduler/reply_group.h"
#include "nextok/engine/events.h"

namespace nextok {

class ReplyStream::State {
 public:
  State(const Engine& engine, PreparedRequest prepared)
      : prepared_(std::move(prepared)),
        group_(make_group(engine)),
        cuts_(prepared_.prompts.size() * prepared_.choices) {}

  std::vector<Reply> run(const Callback& on_event) {
    std::vector<ReplyReader> readers;
    readers.reserve(cuts_.size());
    for (std::size_t index = 0; index < cuts_.size(); ++index) {
      readers.emplace_back(prepared_, index, [&on_event, index](const ReplyEvent& event) {
        if (on_event) {
          on_event(index, event);
        }
      });
    }
    const RequestLimits& limits = layout().limits;
    std::vector<std::size_t> text_bytes(cuts_.size());
    std::vector<Reply> replies = group_.run([&](std::size_t index, const Step& step) {
      readers[index].read(step);
      text_bytes[index] += step.text.size();
      if (step.finish_reason) {
        cuts_[index].clear();
      } else if (text_bytes[index] > limits.reply_bytes / cuts_.size()) {
        cut(index, fmt::format("the choices of a request share {} MiB of text",
                               limits.reply_bytes >> 20U));
      }
      return cuts_[index].empty();
    });
    for (std::size_t index = 0; index < replies.size(); ++index) {
      Reply& reply = replies[index];
      if (has_spent_its_share(reply)) {
        cut(index, fmt::format("the choices of a request share {} tokens", limits.reply_tokens));
      }
      if (!cuts_[index].empty()) {
        reply.finish_reason = FinishReason::length;
        reply.warnings.push_back("the reply ends early: " + cuts_[index]);
      }
      readers[index].finish(reply);
    }
    return replies;
  }

  void cut(std::size_t index, std::string cause) {
    if (index >= cuts_.size() || cause.empty()) {
      throw InputError("cut() needs the index of a reply, and a cause");
    }
    cuts_[index] = std::move(cause);
  }

 private:
  [[nodiscard]] const engine::ReplyLayout& layout() const {
    if (!prepared_.layout) {
      throw InputError("a stream needs a request that prepare() has made");
    }
    return *prepared_.layout;
  }

  [[nodiscard]] engine::ReplyGroup make_group(const Engine& engine) const {
    if (!layout().limits.keeps_logprobs) {
      return {engine, prepared_.request, prepared_.prompts, prepared_.choices};
    }
    std::vector<Request> requests(prepared_.prompts.size(), prepared_.request);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      requests[index].prompt = prepared_.prompts[index];
    }
    return {engine, requests, prepared_.choices};
  }

  [[nodiscard]] bool has_spent_its_share(const Reply& reply) const {
    return layout().has_token_share && reply.finish_reason == FinishReason::length &&
           std::cmp_greater_equal(reply.tokens.size() - reply.replayed_tokens,
                                  prepared_.request.settings.max_tokens);
  }

  PreparedRequest prepared_;
  engine::ReplyGroup group_;
  std::vector<std::string> cuts_;  // Why each reply is to end early, or empty.
};

ReplyStream::ReplyStream(const Engine& engine, PreparedRequest prepared)
    : state_(std::make_unique<State>(engine, std::move(prepared))) {}
ReplyStream::ReplyStream(ReplyStream&& other) noexcept = default;
ReplyStream& ReplyStream::operator=(ReplyStream&& other) noexcept = default;
ReplyStream::~ReplyStream() = default;

std::vector<Reply> ReplyStream::run(const Callback& on_event) { return state_->run(on_event); }

void ReplyStream::cut(std::size_t index, std::string cause) {
  state_->cut(index, std::move(cause));
}

}  // namespace nextok
