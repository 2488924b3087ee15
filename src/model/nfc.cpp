#include "model/nfc.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nextok/error.h"

namespace nextok::model {
namespace {

constexpr UChar32 kFirstCombining = 0x300;

// A few letters compose with their own kind, and ICU moves the rest of such a run for each pair.
constexpr std::size_t kMaxJoinedLetters = 1024;

void require_success(UErrorCode status) {
  if (U_FAILURE(status) != 0) {
    throw Error(fmt::format("cannot normalize the text: {}", u_errorName(status)));
  }
}

// Takes the first character off a text. The result is negative for bytes that are not UTF-8.
UChar32 take_character(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const auto size = static_cast<std::int32_t>(std::min<std::size_t>(text.size(), U8_MAX_LENGTH));
  std::int32_t used = 0;
  UChar32 character = 0;
  U8_NEXT(bytes, used, size, character);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro
  text.remove_prefix(static_cast<std::size_t>(used));
  return character;
}

// ICU sorts a run of combining marks by insertion, which is quadratic unless they are in order.
class MarkRun {
 public:
  explicit MarkRun(const icu::Normalizer2& nfd) : nfd_(&nfd) {}

  void add(UChar32 mark) {
    icu::UnicodeString parts;
    if (nfd_->getDecomposition(mark, parts) == 0) {
      parts.setTo(mark);
    }
    for (std::int32_t at = 0; at < parts.length(); at = parts.moveIndex32(at, 1)) {
      marks_.push_back(parts.char32At(at));
    }
  }

  void flush(std::string& out) {
    if (marks_.empty()) {
      return;
    }
    std::ranges::stable_sort(marks_, {}, [&](UChar32 c) { return nfd_->getCombiningClass(c); });
    icu::UnicodeString::fromUTF32(marks_.data(), static_cast<std::int32_t>(marks_.size()))
        .toUTF8String(out);
    marks_.clear();
  }

 private:
  const icu::Normalizer2* nfd_;
  std::vector<UChar32> marks_;
};

}  // namespace

std::string to_nfc(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* nfc = icu::Normalizer2::getNFCInstance(status);
  const icu::Normalizer2* nfd = icu::Normalizer2::getNFDInstance(status);
  require_success(status);
  std::string composed;
  std::string ordered;
  const auto compose = [&] {
    icu::StringByteSink<std::string> sink(&composed);
    nfc->normalizeUTF8(0, ordered, sink, nullptr, status);
    require_success(status);
    ordered.clear();
  };
  MarkRun marks(*nfd);
  std::size_t joined = 0;
  while (!text.empty()) {
    const std::string_view from = text;
    const UChar32 character = take_character(text);
    const bool stands_alone = character < kFirstCombining || nfc->hasBoundaryBefore(character) != 0;
    if (!stands_alone && nfd->hasBoundaryBefore(character) == 0) {
      marks.add(character);
      continue;
    }
    marks.flush(ordered);
    joined = stands_alone ? 0 : joined + 1;
    if (joined > kMaxJoinedLetters) {
      compose();
      joined = 1;
    }
    ordered += from.substr(0, from.size() - text.size());
  }
  marks.flush(ordered);
  compose();
  return composed;
}

}  // namespace nextok::model
