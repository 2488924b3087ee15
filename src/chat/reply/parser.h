#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/formats/call_format.h"
#include "decode/text/matcher.h"
#include "nextok/chat.h"
#include "nextok/decode/text_stream.h"

namespace nextok::chat {

// Splits a reply into content, reasoning and tool calls as it streams; ChatReader is its public
// face. It goes byte by byte, so how the text is split into tokens cannot matter.
class ReplyParser {
 public:
  // A call's id is a hash of `key` and the call's index.
  ReplyParser(std::shared_ptr<const ReplyFormat> format, std::uint64_t key);

  void push(const TextPiece& piece);
  void finish();

  // What the message has gained since the last call of this.
  ChatDelta take_delta();

  [[nodiscard]] const ChatMessage& message() const { return message_; }
  [[nodiscard]] bool called_tools() const {
    return !message_.tool_calls.empty() && complete_calls_ == message_.tool_calls.size();
  }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void take_reasoning(char byte);
  void take_text(char byte);
  void take_call(char byte);
  void add_content(std::string_view text);
  void release_opener();
  void start_call(bool is_bare);
  void report_call();
  void give_up_call(std::string_view cause);

  std::shared_ptr<const ReplyFormat> format_;
  std::uint64_t key_;
  bool expects_bare_call_;
  decoding::Matcher opener_;

  // White space is held back, and dropped if it only separates content from reasoning or a call.
  std::string content_gap_;
  std::string reasoning_gap_;
  bool after_marker_ = false;  // No content has come since reasoning or a call.
  std::uint32_t opener_matched_ = 0;

  std::unique_ptr<CallParser> call_;  // Null outside a call.
  std::string call_text_;             // It becomes content if the call turns out to be broken.
  bool call_is_bare_ = false;
  bool call_is_reported_ = false;
  PartialCall partial_;
  std::size_t complete_calls_ = 0;

  ChatMessage message_ = {.role = "assistant"};
  ChatDelta delta_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::chat
