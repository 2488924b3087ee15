#include "chat/reply/parser.h"

#include <fmt/format.h>

#include <span>
#include <utility>

#include "base/hash.h"

namespace nextok::chat {

ReplyParser::ReplyParser(std::shared_ptr<const ReplyFormat> format, std::uint64_t key)
    : format_(std::move(format)),
      key_(key),
      expects_bare_call_(format_->may_call() && format_->call_format->may_be_bare),
      opener_(std::string(format_->may_call() ? format_->call_format->opener : "")) {}

void ReplyParser::push(const TextPiece& piece) {
  // Inside a call the piece's region is ignored, since a string there may hold any marker's text.
  const bool is_reasoning = piece.region == Region::reasoning;
  if (is_reasoning && !call_) {
    release_opener();
    after_marker_ = true;
    if (piece.is_marker) {
      return;
    }
  }
  for (const char byte : piece.text) {
    if (call_) {
      take_call(byte);
    } else if (is_reasoning) {
      take_reasoning(byte);
    } else {
      take_text(byte);
    }
  }
}

void ReplyParser::finish() {
  if (call_) {
    give_up_call("was cut short");
  }
  release_opener();
  if (!after_marker_) {
    message_.content += content_gap_;
    delta_.content += content_gap_;
  }
  content_gap_.clear();
}

ChatDelta ReplyParser::take_delta() { return std::exchange(delta_, {}); }

void ReplyParser::take_reasoning(char byte) {
  if (is_space(byte) && message_.reasoning_content.empty()) {
    return;
  }
  reasoning_gap_ += byte;
  if (!is_space(byte)) {
    message_.reasoning_content += reasoning_gap_;
    delta_.reasoning_content += std::exchange(reasoning_gap_, "");
  }
}

void ReplyParser::take_text(char byte) {
  if (expects_bare_call_ && byte == format_->call_format->before_name.front() &&
      opener_matched_ == 0 && message_.content.empty() && message_.tool_calls.empty()) {
    start_call(/*is_bare=*/true);
    take_call(byte);
    return;
  }
  const std::string pending = opener_.pattern().substr(0, opener_matched_) + byte;
  opener_matched_ = opener_.next(opener_matched_, byte);
  add_content(std::string_view(pending).substr(0, pending.size() - opener_matched_));
  if (opener_.found(opener_matched_)) {
    start_call(/*is_bare=*/false);
  }
}

void ReplyParser::add_content(std::string_view text) {
  for (const char byte : text) {
    const bool is_first = message_.content.empty();
    if (is_space(byte) && (is_first || format_->may_call())) {
      content_gap_ += byte;
      continue;
    }
    if (std::exchange(after_marker_, false) && is_first) {
      // The indentation of the first line stays.
      const std::size_t line_end = content_gap_.rfind('\n');
      content_gap_.erase(0, line_end == std::string::npos ? line_end : line_end + 1);
    }
    content_gap_ += byte;
    message_.content += content_gap_;
    delta_.content += std::exchange(content_gap_, "");
  }
}

// Bytes that began like the opener are content after all.
void ReplyParser::release_opener() {
  add_content(opener_.pattern().substr(0, std::exchange(opener_matched_, 0)));
}

void ReplyParser::start_call(bool is_bare) {
  call_ = format_->call_format->arguments->make_parser(*format_, is_bare);
  call_text_ = opener_.pattern().substr(0, std::exchange(opener_matched_, 0));
  call_is_bare_ = is_bare;
  call_is_reported_ = false;
  partial_ = {};
}

void ReplyParser::take_call(char byte) {
  const CallStatus status = call_->push(byte, partial_);
  if (status == CallStatus::unconstrained) {
    warnings_.emplace_back(
        "a call to a strict tool is not in the template's format and was not held to its schema, "
        "so its text is in the content");
  }
  if (status == CallStatus::malformed || status == CallStatus::unconstrained) {
    give_up_call("is malformed, or names no tool of the request");
    take_text(byte);
    return;
  }
  call_text_ += byte;
  report_call();
  if (status == CallStatus::complete) {
    call_.reset();
    ++complete_calls_;
    after_marker_ = true;
    if (format_->call_format->may_be_bare) {
      opener_ = {};  // Such a format has one call in a reply.
    }
  }
}

void ReplyParser::report_call() {
  if (partial_.name.empty()) {
    return;
  }
  std::vector<ToolCall>& calls = message_.tool_calls;
  if (!std::exchange(call_is_reported_, true)) {
    const std::uint64_t index = calls.size();
    const std::uint64_t id = base::hash(std::as_bytes(std::span(&index, 1)), key_);
    calls.push_back({.id = fmt::format("call_{:016x}", id), .name = partial_.name});
    delta_.tool_calls.push_back({.index = index, .id = calls.back().id, .name = partial_.name});
  }
  const std::string_view more =
      std::string_view(partial_.arguments).substr(calls.back().arguments.size());
  if (more.empty()) {
    return;
  }
  if (delta_.tool_calls.empty()) {
    delta_.tool_calls.push_back({.index = calls.size() - 1});
  }
  calls.back().arguments += more;
  delta_.tool_calls.back().arguments += more;
}

void ReplyParser::give_up_call(std::string_view cause) {
  call_.reset();
  add_content(call_text_);
  // With no opener and no tool's name, it was only an answer in JSON.
  if (!call_is_bare_ || call_is_reported_) {
    warnings_.push_back(fmt::format("a tool call {}, so its text is in the content", cause));
  }
}

}  // namespace nextok::chat
