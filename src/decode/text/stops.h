#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/matcher.h"

namespace nextok::decoding {

// Throws SettingError for a stop string that is empty or not UTF-8.
void check_stops(std::span<const std::string> stops);

// Watches a stream of bytes for any of the stop strings.
class StopFinder {
 public:
  explicit StopFinder(std::span<const std::string> stops);

  // Takes one byte, and returns the length of the longest stop string that it completes, or 0.
  std::size_t step(char byte);

  // How many of the last bytes may be the start of a stop string.
  [[nodiscard]] std::size_t pending() const;

  // Forgets partial matches, so that no stop string spans this point.
  void restart();

  [[nodiscard]] bool is_stop(std::string_view text) const;

 private:
  struct Watch {
    Matcher matcher;
    std::uint32_t matched = 0;
  };
  std::vector<Watch> watches_;
};

}  // namespace nextok::decoding
