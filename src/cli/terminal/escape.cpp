#include "cli/terminal/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/utf8.h"

namespace nextok::cli {

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string out;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    std::string_view character =
        text.substr(0, static_cast<std::size_t>(std::max(1, std::countl_one(lead))));
    const auto last = static_cast<unsigned char>(character.back());
    if ((lead < 0x20 && kept.find(text.front()) == std::string_view::npos) ||
        (lead >= 0x80 && !base::is_utf8(character))) {
      character = text.substr(0, 1);
      out += fmt::format("\\x{:02x}", lead);
    } else if (lead == 0x7F || (lead == 0xC2 && last < 0xA0)) {
      out += fmt::format("\\u{:04x}", last);  // DEL and C1 may occur in JSON strings.
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::string ControlEscaper::push(std::string_view piece) {
  std::string text;
  for (const char byte : piece) {
    if (std::exchange(pending_cr_, byte == '\r') && byte != '\n') {
      text += '\r';
    }
    if (byte != '\r') {
      text += byte;
    }
  }
  return escape_controls(text, "\t\n");
}

}  // namespace nextok::cli
