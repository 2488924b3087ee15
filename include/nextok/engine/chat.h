#pragma once

// Messages in, a Request out, and its reply read back as a message. See docs/guides/chat.md.

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/chat.h"
#include "nextok/engine/engine.h"
#include "nextok/engine/request.h"

namespace nextok {

namespace chat {
class ReplyAutomaton;
class ReplyParser;
}  // namespace chat

// Sorts the steps of one choice into content, reasoning and tool calls. The deltas, joined, are
// always message(), however the text was split. One thread uses it at a time.
class ChatReader {
 public:
  ChatReader(const ChatReader&) = delete;
  ChatReader(ChatReader&& other) noexcept;
  ChatReader& operator=(const ChatReader&) = delete;
  ChatReader& operator=(ChatReader&& other) noexcept;
  ~ChatReader();

  // What the step made final, which is often nothing.
  ChatDelta read(const Step& step);

  // What was held back. Call it after the last step, however the reply ended.
  ChatDelta finish();

  // The assistant's message so far.
  [[nodiscard]] const ChatMessage& message() const;

  // After finish(): the message has tool calls, and all are whole. OpenAI's finish_reason is then
  // `tool_calls`, unless it is `length`.
  [[nodiscard]] bool called_tools() const;

  // After finish(): one for each call that was cut short, malformed or out of place.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

 private:
  friend struct ChatTurn;

  explicit ChatReader(std::unique_ptr<chat::ReplyParser> parser);

  std::unique_ptr<chat::ReplyParser> parser_;
  bool has_stopped_ = false;
};

// All that is needed to generate the assistant's next message.
struct ChatTurn {
  // It has the prompt, the first region, starts_text and the constraints. Set the rest as you like.
  Request request;
  std::vector<std::string> warnings;  // Of what was given to no effect.
  std::shared_ptr<const chat::ReplyAutomaton> format;

  // The ids of tool calls depend on the prompt, the seed, the choice and the call's index alone.
  [[nodiscard]] ChatReader reader(std::uint64_t seed = 0, std::uint32_t choice = 0) const;
};

// An engine's chat template, parsed once. Any thread may call it, and copies share it.
class Chat {
 public:
  // Throws InputError for a model with no template, or with one that cannot be parsed.
  explicit Chat(const Engine& engine);

  // `options` is a JSON object with any of the other fields that docs/reference/options.md lists,
  // such as `tools` and `reasoning_budget`. Both throw InputError, which names the field, and
  // Cancelled soon after `cancel` is set.
  [[nodiscard]] ChatTurn turn(std::span<const ChatMessage> messages,
                              std::string_view options = "{}",
                              const std::atomic<bool>* cancel = nullptr) const;

  // The same for one JSON object that holds `messages` too.
  [[nodiscard]] ChatTurn turn_from_json(std::string_view request,
                                        const std::atomic<bool>* cancel = nullptr) const;

 private:
  Model model_;
};

}  // namespace nextok
