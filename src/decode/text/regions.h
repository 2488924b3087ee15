#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/marker_set.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::decoding {

// A plain value, so that a checkpoint is a copy.
struct RegionState {
  Region region = Region::visible;
  MarkerSet::Match match = {};  // Of the markers that end this region.
  Region last_closed = Region::visible;
  std::size_t answer_bytes = 0;     // Visible bytes so far, not counting white space.
  bool gap_has_line_break = false;  // The gap is the white space before the answer.
};

struct Marker {
  std::size_t length = 0;  // 0 is no marker.
  Region region = Region::visible;
};

// Follows the regions through the marked text of a reply.
class RegionTracker {
 public:
  RegionTracker() = default;
  // `tokens` are the texts of the marker tokens. Throws InputError for a marker that is not UTF-8.
  RegionTracker(const RegionMarkers& markers, const std::vector<std::string>& tokens);

  // Takes one byte, and returns the marker that it completes.
  Marker step(RegionState& state, char byte) const;

  // Takes a token's text, and returns the token's region. A token with any part in reasoning is
  // reasoning, so that redaction misses nothing. White space that only leads from a closing marker
  // to the answer belongs to the region that was closed.
  Region take(RegionState& state, std::string_view text, bool is_marker_token) const;

  // How many of the last bytes of text may be the start of a marker.
  [[nodiscard]] std::size_t pending(const RegionState& state) const;

 private:
  struct Exit {
    Region own;  // Of the marker.
    Region next;
  };

  // The markers that are looked for in one region.
  struct Exits {
    MarkerSet markers;
    std::vector<Exit> by_id;
  };

  [[nodiscard]] const Exits& exits(const RegionState& state) const {
    return exits_.at(static_cast<std::size_t>(state.region));
  }
  [[nodiscard]] bool is_in_markup(const RegionState& state) const;

  std::array<Exits, 4> exits_;  // By region. Markup is only ever a marker, and has none.
};

}  // namespace nextok::decoding
