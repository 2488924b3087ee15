#include "decode/text/regions.h"

#include <functional>
#include <string>

#include "base/utf8.h"
#include "decode/text/white_space.h"
#include "nextok/error.h"

namespace nextok::decoding {
namespace {

Matcher marker_matcher(const std::string& marker) {
  if (!base::is_utf8(marker)) {
    throw InputError("the region marker '" + base::to_utf8(marker) + "' is not UTF-8");
  }
  return Matcher(marker);
}

// Whether a token is part of the white space between a closing marker and the answer. The answer
// starts after the last line break there, so that it keeps its indentation.
bool is_before_answer(const RegionState& state, std::string_view token) {
  return state.region == Region::visible && state.answer_bytes == 0 && !token.empty() &&
         (token.back() == '\n' || !state.gap_has_line_break);
}

}  // namespace

RegionTracker::RegionTracker(const RegionMarkers& markers)
    : openers_{marker_matcher(markers.reasoning_open), marker_matcher(markers.tool_call_open)},
      closers_{marker_matcher(markers.reasoning_close), marker_matcher(markers.tool_call_close)} {}

Marker RegionTracker::step(RegionState& state, char byte) const {
  const bool outside = state.region == Region::visible;
  if (outside) {
    state.answer_bytes += is_gap_byte(byte) ? 0U : 1U;
    state.gap_has_line_break = state.gap_has_line_break || byte == '\n';
  }
  for (std::size_t i = 0; i < kRegions.size(); ++i) {
    if (!outside && state.region != kRegions[i]) {
      continue;
    }
    const Matcher& matcher = outside ? openers_[i] : closers_[i];
    state.matched[i] = matcher.next(state.matched[i], byte);
    if (matcher.found(state.matched[i])) {
      if (outside) {  // The opener's bytes were counted as answer, so undo that.
        state.answer_bytes -= static_cast<std::size_t>(
            std::ranges::count_if(matcher.pattern(), std::not_fn(is_gap_byte)));
      }
      state.last_closed = outside ? state.last_closed : kRegions[i];
      state.region = outside ? kRegions[i] : Region::visible;
      state.matched = {};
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
  return region == Region::visible && is_before_answer(state, text) ? state.last_closed : region;
}

bool RegionTracker::is_marker(std::string_view text) const {
  const auto equals_text = [&](const Matcher& matcher) { return matcher.pattern() == text; };
  return !text.empty() &&
         (std::ranges::any_of(openers_, equals_text) || std::ranges::any_of(closers_, equals_text));
}

}  // namespace nextok::decoding
