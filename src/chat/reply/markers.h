#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/formats/atoms.h"
#include "chat/formats/format.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::chat {

// One way in which a part of a reply may begin.
struct Start {
  enum class Kind : std::uint8_t { reasoning, answer, markup, call, close };

  Kind kind = Kind::markup;
  std::string text = {};  // Marked. A call's has {name}, and ends with its arguments' first byte.
  // After so many of its bytes, it can no longer be ordinary text. With 0, only its end tells.
  std::size_t opener_size = 0;
  bool may_follow_text = false;
  bool is_guess = false;  // A call that lacks its opener.
};

// A format, made ready for one vocabulary. Threads may share it.
struct MarkedFormat {
  // `tokens` are the texts of the vocabulary's marker tokens.
  MarkedFormat(const ReplyFormat& format, std::vector<std::string> tokens);

  // The marked texts that end an answer: the openers of the starts that may follow text.
  [[nodiscard]] std::vector<std::string> openers(bool has_tools) const;
  [[nodiscard]] bool calls_need_line_breaks() const;

  std::vector<std::string> tokens;
  std::string reasoning_close;
  std::vector<Start> starts;
  // Its texts are marked, and the white space at the end of its tail is moved to what follows.
  std::optional<CallFormat> calls;
  std::vector<Start> after_call;  // In a list of calls: the next, or the end. Else it is empty.
  bool has_markup = false;
};

// What decoding is to know of a format, for its regions. The tokens are left to the caller.
RegionMarkers region_markers(const ReplyFormat& format, const Atoms& atoms);

}  // namespace nextok::chat
