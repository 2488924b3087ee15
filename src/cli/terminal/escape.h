#pragma once

#include <string>
#include <string_view>

namespace nextok::cli {

// Escapes what a terminal could act on: control characters other than those in `kept`, and bytes
// that are not UTF-8. JSON stays valid and keeps its values.
std::string escape_controls(std::string_view text, std::string_view kept = {});

// The same for a text that comes in pieces of whole characters. Tabs and line ends stay.
class ControlEscaper {
 public:
  std::string push(std::string_view piece);

 private:
  bool pending_cr_ = false;  // A CR is a line end only if an LF comes next.
};

}  // namespace nextok::cli
