#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply/automaton.h"
#include "nextok/chat.h"
#include "nextok/decode/text_stream.h"

namespace nextok::chat {

// Splits a reply into content, reasoning and tool calls as it streams; ChatReader is its public
// face. It goes byte by byte, so how the text is split into ordinary tokens cannot matter.
class ReplyParser {
 public:
  // A call's id is a hash of `key` and the call's index.
  ReplyParser(std::shared_ptr<const ReplyAutomaton> automaton, std::uint64_t key);

  void push(const TextPiece& piece);
  // A reply that has `stopped` by itself or at a stop string may lack the tail of its last call.
  void finish(bool stopped);

  // What the message has gained since the last call of this.
  ChatDelta take_delta();

  // Whether the last bytes may be the start of a marker or a call, or only lead up to a call.
  [[nodiscard]] bool is_unsettled() const {
    return !unsettled_.empty() || (!content_gap_.empty() && may_call_);
  }

  [[nodiscard]] const ChatMessage& message() const { return message_; }
  [[nodiscard]] bool called_tools() const {
    return !message_.tool_calls.empty() && complete_calls_ == message_.tool_calls.size();
  }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void take(char byte);
  void release(Region region, std::size_t held);
  void end_marker();
  void add_reasoning(std::string_view text);
  void add_content(std::string_view text);
  void open_call();
  void add_arguments(std::string_view json);
  void end_call();
  void give_up_call(std::string_view cause);
  void warn_of_unread_call();

  std::shared_ptr<const ReplyAutomaton> automaton_;
  std::uint64_t key_;
  bool may_call_;
  ReplyAutomaton::State state_;
  // Marked text that is not settled. That of a call becomes content if the call is broken.
  std::string unsettled_;
  std::string last_brace_;  // Held back, so that no client takes a broken call for a whole one.

  // White space is held back, and dropped if it only separates content from reasoning or a call.
  std::string content_gap_;
  std::string reasoning_gap_;
  bool after_marker_ = false;  // No content has come since a marker or a call.
  std::size_t complete_calls_ = 0;

  ChatMessage message_ = {.role = "assistant"};
  ChatDelta delta_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::chat
