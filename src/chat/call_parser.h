#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "chat/reply_format.h"

namespace nextok::chat {

enum class CallStatus : std::uint8_t {
  open,
  whole,
  malformed,
  unheld,  // Decoding took it for an answer, and so did not hold it to its tool's schema.
};

// A call as far as it is known. Both only grow, and the arguments lack their last brace until the
// call is whole, so that no client can take a broken call for a whole one.
struct CallDraft {
  std::string name;  // Empty until it is known to be a tool's.
  std::string arguments;
};

// Reads the text of one call after its opener, up to the end of its closer.
class CallParser {
 public:
  CallParser() = default;
  CallParser(const CallParser&) = delete;
  CallParser(CallParser&&) = delete;
  CallParser& operator=(const CallParser&) = delete;
  CallParser& operator=(CallParser&&) = delete;
  virtual ~CallParser() = default;

  virtual CallStatus push(char byte, CallDraft& draft) = 0;
};

// The format must outlive the parser. `bare` is for a call with no opener, which must have
// arguments to be told from other JSON.
std::unique_ptr<CallParser> json_call_parser(const ReplyFormat& format, bool bare);
std::unique_ptr<CallParser> xml_call_parser(const ReplyFormat& format);

}  // namespace nextok::chat
