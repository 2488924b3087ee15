#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "decode/text/matcher.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::decoding {

// A plain value, so that a checkpoint is a copy.
struct RegionState {
  Region region = Region::visible;
  std::array<std::uint32_t, 2> matched = {};  // Matcher states: of both openers, or of the closer.
  Region last_closed = Region::visible;
  std::size_t answer_bytes = 0;     // Visible bytes so far, not counting white space.
  bool gap_has_line_break = false;  // The gap is the white space before the answer.

  // How many of the last bytes may be the start of a marker.
  [[nodiscard]] std::size_t pending() const { return std::max(matched[0], matched[1]); }
};

struct Marker {
  std::size_t length = 0;  // 0 is no marker.
  Region region = Region::visible;
};

// Follows the regions through the bytes of a reply.
class RegionTracker {
 public:
  RegionTracker() = default;
  explicit RegionTracker(const RegionMarkers& markers);

  // Takes one byte, and returns the marker that it completes.
  Marker step(RegionState& state, char byte) const;

  // Takes a token's text, and returns the token's region. A token with any part in reasoning is
  // reasoning, so that redaction misses nothing. White space that only leads from a closing marker
  // to the answer belongs to the region that was closed.
  Region take(RegionState& state, std::string_view text) const;

  [[nodiscard]] bool is_marker(std::string_view text) const;

 private:
  static constexpr std::array<Region, 2> kRegions = {Region::reasoning, Region::tool_call};

  std::array<Matcher, 2> openers_;
  std::array<Matcher, 2> closers_;
};

}  // namespace nextok::decoding
