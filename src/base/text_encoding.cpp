#include "base/text_encoding.h"

#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::base {
namespace {

template <class Unit>
DecodedText transcode(std::string_view bytes, bool is_big_endian, bool is_cut,
                      const std::string& name) {
  std::vector<Unit> units(bytes.size() / sizeof(Unit));
  auto* const raw = reinterpret_cast<char*>(units.data());
  const std::size_t size = bytes.copy(raw, units.size() * sizeof(Unit));
  for (std::size_t at = 0; is_big_endian && at < size; at += sizeof(Unit)) {
    std::reverse(raw + at, raw + at + sizeof(Unit));
  }
  // A cut can fall between the two surrogates of a pair.
  const std::size_t first = is_cut && size != 0 && !is_scalar_value(units[0]) ? 1 : 0;
  std::string text(units.size() * 4, '\0');
  simdutf::result result;
  if constexpr (sizeof(Unit) == 2) {
    result = simdutf::convert_utf16_to_utf8_with_errors(units.data() + first, units.size() - first,
                                                        text.data());
  } else {
    result = simdutf::convert_utf32_to_utf8_with_errors(units.data() + first, units.size() - first,
                                                        text.data());
  }
  if (result.error != simdutf::SUCCESS || size != bytes.size()) {
    throw InputError(fmt::format(
        "{} is broken UTF-{} at byte {}", name, sizeof(Unit) * 8,
        result.error != simdutf::SUCCESS ? (first + result.count) * sizeof(Unit) : size));
  }
  text.resize(result.count);
  return {std::move(text), first * sizeof(Unit)};
}

}  // namespace

DecodedText decode_text(std::string bytes, const std::string& name, std::string_view start) {
  const bool is_cut = !start.empty();
  start = is_cut ? start : bytes;
  const simdutf::encoding_type encoding = simdutf::BOM::check_bom(start.data(), start.size());
  DecodedText decoded;
  if (encoding == simdutf::UTF16_LE || encoding == simdutf::UTF16_BE) {
    decoded = transcode<char16_t>(bytes, encoding == simdutf::UTF16_BE, is_cut, name);
  } else if (encoding == simdutf::UTF32_LE || encoding == simdutf::UTF32_BE) {
    decoded = transcode<char32_t>(bytes, encoding == simdutf::UTF32_BE, is_cut, name);
  } else {
    decoded.skipped = is_cut ? next_char_start(bytes, 0) : 0;
    decoded.text = std::move(bytes.erase(0, decoded.skipped));
  }
  // NUL is valid UTF-8, so UTF-16 without a mark could otherwise pass for it.
  if (decoded.text.find('\0') != std::string::npos) {
    throw InputError(fmt::format(
        "{} has the byte 0x00, so it is not UTF-8 text; UTF-16 or UTF-32 needs a byte order mark",
        name));
  }
  // Some editors add a mark to a file that has one already.
  constexpr std::string_view kMark = "\uFEFF";
  std::string_view rest = decoded.text;
  while (rest.starts_with(kMark)) {
    rest.remove_prefix(kMark.size());
  }
  decoded.text.erase(0, decoded.text.size() - rest.size());
  return decoded;
}

}  // namespace nextok::base
