#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace nextok::model {

// Divides a text into pieces of a few hundred markers, which tokenize as they do in the whole. Each
// piece after the first starts with the marker that ends the one before.
std::vector<std::string_view> cut_at_markers(std::string_view text,
                                             std::span<const std::string_view> markers);

}  // namespace nextok::model
