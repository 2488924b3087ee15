#pragma once

#include <algorithm>
#include <cstddef>

namespace nextok::runtime {

// How the memory of a sequence grows, in a runtime that allocates its caches in pages.
struct Paging {
  std::size_t tokens = 0;  // Of a page.
  std::size_t bytes = 0;   // Of a page, over the layers that keep every token. Forks share these.

  // Windowed and recurrent layers keep only their last few pages, and a state of a fixed size.
  // Forks soon have their own, so each sequence is counted in full.
  std::size_t recent_bytes = 0;
  std::size_t recent_pages = 0;
  std::size_t state_bytes = 0;

  [[nodiscard]] std::size_t pages_for(std::size_t length) const {
    return (length + tokens - 1) / tokens;
  }
  // The most that those layers take for a sequence of this length.
  [[nodiscard]] std::size_t own_bytes(std::size_t length) const {
    return length == 0 ? 0 : state_bytes + std::min(pages_for(length), recent_pages) * recent_bytes;
  }
  [[nodiscard]] std::size_t total_bytes(std::size_t length) const {
    return pages_for(length) * bytes + own_bytes(length);
  }
};

}  // namespace nextok::runtime
