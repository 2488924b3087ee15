#include "tokenizer/split/added_tokens.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tokenizer/definition.h"
#include "tokenizer/unicode.h"

namespace nextok::tokenizer {
namespace {

bool is_allowed(const AddedToken& added, std::size_t at, const MarkerFilter& filter) {
  if (!added.is_marker || !filter.finds_any) {
    return !added.is_marker;
  }
  // The space before a marker may be anyone's. A space prefix lies before the text's start.
  const std::ptrdiff_t start = static_cast<std::ptrdiff_t>(at) + filter.offset;
  const auto first = static_cast<std::size_t>(
      std::max<std::ptrdiff_t>(start + ((added.options & kNeedsSpace) != 0 ? 1 : 0), 0));
  const auto next = std::ranges::upper_bound(filter.plain, first, {}, &ByteRange::end);
  return next == filter.plain.end() ||
         std::cmp_greater_equal(next->start, start + std::ssize(added.text));
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::ranges::stable_sort(tokens_, {}, &AddedToken::text);
  for (const AddedToken& added : tokens_) {
    const auto first = static_cast<std::uint8_t>(added.text.at(0));
    starts_any_[first] = true;
    if (!added.is_marker) {
      starts_text_[first] = has_text_ = true;
    }
  }
}

// Narrows the sorted tokens byte by byte, as a walk down a trie would.
const AddedToken* AddedTokens::longest_at(std::string_view text, std::size_t at,
                                          const MarkerFilter& filter) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> left = tokens_;
  for (std::size_t size = 0; !left.empty() && at + size < text.size(); ++size) {
    const auto next_byte = [size](const AddedToken& added) -> int {
      return size < added.text.size() ? static_cast<std::uint8_t>(added.text[size]) : -1;
    };
    left =
        std::ranges::equal_range(left, static_cast<std::uint8_t>(text[at + size]), {}, next_byte);
    if (!left.empty() && left[0].text.size() == size + 1 && is_allowed(left[0], at, filter)) {
      longest = left.data();
    }
  }
  return longest;
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, std::size_t from,
                                                    const MarkerFilter& filter) const {
  if (filter.finds_any ? tokens_.empty() : !has_text_) {
    return std::nullopt;
  }
  const std::array<bool, 256>& starts = filter.finds_any ? starts_any_ : starts_text_;
  for (std::size_t at = from; at < text.size(); ++at) {
    const AddedToken* added =
        starts[static_cast<std::uint8_t>(text[at])] ? longest_at(text, at, filter) : nullptr;
    if (added == nullptr) {
      continue;
    }
    ByteRange range = {at, at + added->text.size()};
    if ((added->options & kStripsLeft) != 0) {
      range.start = from + strip_right(text.substr(from, at - from)).size();
    }
    if ((added->options & kStripsRight) != 0) {
      range.end = text.size() - strip_left(text.substr(range.end)).size();
    }
    return Match{added->token, range};
  }
  return std::nullopt;
}

}  // namespace nextok::tokenizer
