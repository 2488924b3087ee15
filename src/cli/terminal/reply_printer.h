#pragma once

#include <cstddef>
#include <string_view>

#include "nextok/engine/request.h"

namespace nextok::cli {

// Streams a reply to standard output. On a terminal, tokens that have records are coloured by
// their raw probability, unless NO_COLOR is set.
class ReplyPrinter {
 public:
  ReplyPrinter();
  ReplyPrinter(const ReplyPrinter&) = delete;
  ReplyPrinter& operator=(const ReplyPrinter&) = delete;
  ~ReplyPrinter();  // Ends a terminal's line if the reply broke off, so that the error has its own.

  void add(const Step& step);

  // For a reply that broke off: prints what its whole text has beyond the steps so far.
  void add_rest(std::string_view text);

  // Ends the line, and prints the logprobs that the colours did not show.
  void finish(const DecodeResult& result);

 private:
  bool on_terminal_;
  bool colours_;
  bool line_open_ = false;
  std::size_t printed_ = 0;
};

}  // namespace nextok::cli
