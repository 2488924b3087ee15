#include "decode/text/stops.h"

#include <algorithm>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::decoding {

void check_stops(std::span<const std::string> stops) {
  for (const std::string& stop : stops) {
    if (stop.empty()) {
      throw SettingError("stop", "stop has an empty string");
    }
    if (!base::is_utf8(stop)) {
      throw SettingError("stop",
                         "stop has the string '" + base::to_utf8(stop) + "', which is not UTF-8");
    }
  }
}

StopFinder::StopFinder(std::span<const std::string> stops) {
  check_stops(stops);
  for (const std::string& stop : stops) {
    watches_.push_back({.matcher = Matcher(stop)});
  }
}

std::size_t StopFinder::step(char byte) {
  std::size_t longest = 0;
  for (auto& [matcher, matched] : watches_) {
    matched = matcher.next(matched, byte);
    if (matcher.found(matched)) {
      longest = std::max<std::size_t>(longest, matched);
    }
  }
  return longest;
}

std::size_t StopFinder::pending() const {
  std::size_t longest = 0;
  for (const Watch& watch : watches_) {
    longest = std::max<std::size_t>(longest, watch.matched);
  }
  return longest;
}

void StopFinder::restart() {
  for (Watch& watch : watches_) {
    watch.matched = 0;
  }
}

bool StopFinder::is_stop(std::string_view text) const {
  return std::ranges::any_of(watches_,
                             [&](const Watch& watch) { return watch.matcher.pattern() == text; });
}

}  // namespace nextok::decoding
