#include "base/text_encoding.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::base {
namespace {

using namespace std::string_view_literals;

struct WideEncoding {
  std::string_view mark;
  const char* name;
  bool is_big_endian;
};

// UTF-32LE comes before UTF-16LE, whose mark is the start of its own.
constexpr auto kWideEncodings = std::to_array<WideEncoding>({{"\xFF\xFE\0\0"sv, "UTF-32LE", false},
                                                             {"\0\0\xFE\xFF"sv, "UTF-32BE", true},
                                                             {"\xFF\xFE"sv, "UTF-16LE", false},
                                                             {"\xFE\xFF"sv, "UTF-16BE", true}});

DecodedText transcode(std::string& bytes, const WideEncoding& encoding, bool is_cut,
                      const std::string& name) {
  // A cut can fall between the two surrogates of a pair.
  const bool is_in_pair = is_cut && encoding.mark.size() == 2 && bytes.size() >= 2 &&
                          (bytes[encoding.is_big_endian ? 0 : 1] & 0xFC) == 0xDC;
  DecodedText decoded = {std::string(bytes.size() / 2 * 3, '\0'), is_in_pair ? 2U : 0U};
  iconv_t converter = iconv_open("UTF-8", encoding.name);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error(fmt::format("{} is {}, which this system's iconv lacks", name, encoding.name));
  }
  char* in = bytes.data() + decoded.skipped;
  char* out = decoded.text.data();
  std::size_t unread = bytes.size() - decoded.skipped;
  std::size_t room = decoded.text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread != 0) {
    throw InputError(
        fmt::format("{} is broken {:.6} at byte {}", name, encoding.name, bytes.size() - unread));
  }
  decoded.text.resize(decoded.text.size() - room);
  return decoded;
}

}  // namespace

DecodedText decode_text(std::string bytes, const std::string& name, std::string_view start) {
  const bool is_cut = !start.empty();
  start = is_cut ? start : bytes;
  const auto* wide = std::ranges::find_if(
      kWideEncodings, [&](const WideEncoding& each) { return start.starts_with(each.mark); });
  DecodedText decoded;
  if (wide != kWideEncodings.end()) {
    decoded = transcode(bytes, *wide, is_cut, name);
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
