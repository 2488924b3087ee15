#include "decode/text/regions.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "decode/text/white_space.h"
#include "nextok/error.h"

namespace nextok::decoding {
namespace {

bool is_answer_byte(char byte) { return byte != kMark && !is_gap_byte(byte); }

std::size_t count_answer_bytes(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, is_answer_byte));
}

std::size_t unmarked_size(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count(text, kMark));
}

// Whether a token is part of the white space between a closing marker and the answer. The answer
// starts after the last line break there, so that it keeps its indentation.
bool is_before_answer(const RegionState& state, std::string_view token) {
  return state.region == Region::visible && state.answer_bytes == 0 && !token.empty() &&
         (token.back() == '\n' || !state.gap_has_line_break);
}

}  // namespace

RegionTracker::RegionTracker(const RegionMarkers& markers, const std::vector<std::string>& tokens) {
  using enum Region;
  std::array<std::vector<std::string>, 4> texts;
  const auto add = [&](Region from, const std::string& marker, Exit exit) {
    if (!base::is_utf8(marker)) {
      throw InputError("the region marker '" + base::to_utf8(marker) + "' is not UTF-8");
    }
    texts.at(static_cast<std::size_t>(from)).push_back(marked(marker, tokens));
    exits_.at(static_cast<std::size_t>(from)).by_id.push_back(exit);
  };
  add(visible, markers.reasoning_open, {reasoning, reasoning});
  add(visible, markers.tool_call_open, {tool_call, tool_call});
  for (const std::string& marker : markers.markup) {
    add(visible, marker, {markup, visible});
  }
  add(reasoning, markers.reasoning_close, {reasoning, visible});
  add(tool_call, markers.tool_call_close, {tool_call, visible});
  // A call that nothing closes must not keep later reasoning from being redacted.
  if (markers.tool_call_close.empty() &&
      marked(markers.reasoning_open, tokens).starts_with(kMark)) {
    add(tool_call, markers.reasoning_open, {reasoning, reasoning});
  }
  for (std::size_t region = 0; region < texts.size(); ++region) {
    exits_.at(region).markers = MarkerSet(texts.at(region));
  }
}

Marker RegionTracker::step(RegionState& state, char byte) const {
  const bool outside = state.region == Region::visible;
  if (outside) {
    state.answer_bytes += is_answer_byte(byte) ? 1U : 0U;
    state.gap_has_line_break = state.gap_has_line_break || byte == '\n';
  }
  const Exits& own = exits(state);
  state.match = own.markers.search(state.match, byte);
  const std::optional<std::size_t> id = own.markers.found(state.match);
  if (!id) {
    return {};
  }
  const std::string_view marker = own.markers.text(std::exchange(state.match, {}));
  const Exit exit = own.by_id[*id];
  state.answer_bytes -= outside ? count_answer_bytes(marker) : 0;  // They were counted above.
  state.last_closed = exit.next == Region::visible ? exit.own : state.last_closed;
  state.region = exit.next;
  return {.length = unmarked_size(marker), .region = exit.own};
}

Region RegionTracker::take(RegionState& state, std::string_view text, bool is_marker_token) const {
  Region region = state.region;
  if (is_marker_token) {
    step(state, kMark);
  }
  for (const char byte : text) {
    if (const Marker marker = step(state, ordinary(byte));
        marker.length != 0 && region != Region::reasoning) {
      region = marker.region;
    }
  }
  if (region != Region::visible) {
    return region;
  }
  if (is_in_markup(state)) {
    return Region::markup;
  }
  return is_before_answer(state, text) ? state.last_closed : region;
}

// The header of a channel has several tokens, and only the last tells which channel it is.
bool RegionTracker::is_in_markup(const RegionState& state) const {
  const Exits& own = exits(state);
  const std::string_view so_far = own.markers.text(state.match);
  if (so_far.starts_with(kMark)) {
    return true;
  }
  return !so_far.empty() && state.answer_bytes == count_answer_bytes(so_far) &&
         std::ranges::count(own.by_id, Region::markup, &Exit::own) != 0;
}

std::size_t RegionTracker::pending(const RegionState& state) const {
  return unmarked_size(exits(state).markers.text(state.match));
}

}  // namespace nextok::decoding
