#include "decode/regions.h"

#include <string>

#include "decode/utf8.h"
#include "nextok/error.h"

namespace nextok::decoding {
namespace {

Matcher marker_matcher(const std::string& marker) {
  if (!is_utf8(marker)) {
    throw InputError("the region marker '" + to_utf8(marker) + "' is not UTF-8");
  }
  return Matcher(marker);
}

}  // namespace

RegionTracker::RegionTracker(const RegionMarkers& markers)
    : openers_{marker_matcher(markers.reasoning_open), marker_matcher(markers.tool_call_open)},
      closers_{marker_matcher(markers.reasoning_close), marker_matcher(markers.tool_call_close)} {}

Marker RegionTracker::step(RegionState& state, char byte) const {
  const bool outside = state.region == Region::visible;
  for (std::size_t i = 0; i < kRegions.size(); ++i) {
    if (!outside && state.region != kRegions[i]) {
      continue;
    }
    const Matcher& matcher = outside ? openers_[i] : closers_[i];
    state.matched[i] = matcher.next(state.matched[i], byte);
    if (matcher.found(state.matched[i])) {
      state = {.region = outside ? kRegions[i] : Region::visible};
      return {.length = matcher.pattern().size(), .region = kRegions[i]};
    }
  }
  return {};
}

Region RegionTracker::take(RegionState& state, std::string_view text) const {
  Region region = state.region;
  for (const char byte : text) {
    if (const Marker marker = step(state, byte);
        marker.length != 0 && region != Region::reasoning) {
      region = marker.region;
    }
  }
  return region;
}

bool RegionTracker::is_marker(std::string_view text) const {
  const auto spelled = [&](const Matcher& matcher) { return matcher.pattern() == text; };
  return !text.empty() &&
         (std::ranges::any_of(openers_, spelled) || std::ranges::any_of(closers_, spelled));
}

}  // namespace nextok::decoding
