#include "decode/text/marker_set.h"

#include <algorithm>

namespace nextok::decoding {

std::string marked(std::string_view text, std::span<const std::string> tokens) {
  std::string result;
  while (!text.empty()) {
    std::size_t size = 0;
    for (const std::string& token : tokens) {
      size = text.starts_with(token) ? std::max(size, token.size()) : size;
    }
    result.append(size == 0 ? 0 : 1, kMark);
    size = std::max<std::size_t>(size, 1);
    result += text.substr(0, size);
    text.remove_prefix(size);
  }
  return result;
}

std::string unmarked(std::string_view text) {
  std::string result(text);
  std::erase(result, kMark);
  return result;
}

MarkerSet::MarkerSet(std::span<const std::string> texts) {
  for (std::size_t id = 0; id < texts.size(); ++id) {
    if (!texts[id].empty()) {
      entries_.push_back({texts[id], id});
    }
  }
  std::ranges::sort(entries_);
}

bool MarkerSet::extend(Match& match, char byte) const {
  const std::string_view start = text(match);
  const std::string_view next(&byte, 1);
  const auto next_of = [&](const Entry& entry) {
    return std::string_view(entry.text).substr(start.size(), 1);
  };
  const auto found = std::partition_point(
      entries_.begin() + match.index, entries_.end(),
      [&](const Entry& entry) { return entry.text.starts_with(start) && next_of(entry) < next; });
  if (found == entries_.end() || !found->text.starts_with(start) || next_of(*found) != next) {
    return false;
  }
  match = {static_cast<std::uint32_t>(found - entries_.begin()), match.size + 1};
  return true;
}

bool MarkerSet::can_grow(Match match) const {
  const auto longer = std::find_if(entries_.begin() + match.index, entries_.end(),
                                   [&](const Entry& entry) { return entry.text != text(match); });
  return longer != entries_.end() && longer->text.starts_with(text(match));
}

MarkerSet::Match MarkerSet::search(Match match, char byte) const {
  for (std::string_view start = text(match); !extend(match, byte);) {
    do {
      if (start.empty()) {
        return {};
      }
      start.remove_prefix(1);
      match = {};
    } while (!std::ranges::all_of(start, [&](char each) { return extend(match, each); }));
  }
  return match;
}

}  // namespace nextok::decoding
