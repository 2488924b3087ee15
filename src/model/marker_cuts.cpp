#include "model/marker_cuts.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <unordered_set>

namespace nextok::model {
namespace {

constexpr std::size_t kMarkersInAPiece = 256;

// Markers that overlap in a text. Which of several wins is the tokenizer's business.
struct MarkerRun {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::size_t markers = 0;
};

// A neighbour may take the white space beside it, and with that the edge of such a marker.
bool has_spaced_edge(std::string_view marker) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  return marker.find_first_not_of(kSpaces) != 0 ||
         marker.find_last_not_of(kSpaces) + 1 != marker.size();
}

}  // namespace

std::vector<std::string_view> cut_at_markers(std::string_view text,
                                             std::span<const std::string_view> markers) {
  const std::unordered_set<std::string_view> known(markers.begin(), markers.end());
  std::array<std::set<std::size_t>, 256> sizes;  // By a marker's first byte.
  for (const std::string_view marker : markers) {
    if (!marker.empty()) {
      sizes.at(static_cast<unsigned char>(marker.front())).insert(marker.size());
    }
  }
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  std::size_t seen = 0;
  MarkerRun run;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at == run.end) {
      if (run.markers == 1 && seen >= kMarkersInAPiece &&
          !has_spaced_edge(text.substr(run.begin, at - run.begin))) {
        pieces.push_back(text.substr(start, at - start));
        start = run.begin;
        seen = 0;
      }
      run = {.begin = at, .end = at + 1};
    }
    for (const std::size_t size : sizes.at(static_cast<unsigned char>(text[at]))) {
      if (size <= text.size() - at && known.contains(text.substr(at, size))) {
        run.end = std::max(run.end, at + size);
        ++run.markers;
        ++seen;
      }
    }
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

}  // namespace nextok::model
