#include "cli/text_input.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "cli/console.h"

namespace nextok::cli {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

struct Encoding {
  std::size_t unit = 1;  // In bytes.
  bool big_endian = false;
};

[[noreturn]] void refuse_read(const std::string& name) {
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

// Waits for some bytes and appends them, or returns false at the end of the file.
bool read_more(int file, const std::string& name, std::string& bytes) {
  // The wait is short, since a Ctrl-C that comes just before it would not end it.
  pollfd input{.fd = file, .events = POLLIN};
  do {
    throw_if_interrupted();
  } while (poll(&input, 1, 100) <= 0);
  std::array<char, 65536> block{};
  const ssize_t count = read(file, block.data(), block.size());
  if (count < 0) {
    refuse_read(name);
  }
  bytes.append(block.data(), static_cast<std::size_t>(count));
  return count != 0;
}

std::string read_bytes(const std::string& path, const std::string& name) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) {
    refuse_read(name);
  }
  std::string bytes;
  while (read_more(fileno(file), name, bytes)) {
  }
  return bytes;
}

Encoding detect_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    return {4, bytes[0] == '\0'};
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return {2, bytes[0] == '\xFE'};
  }
  // With no mark, UTF-16 shows as a NUL in most units, always on the same side.
  std::array<std::size_t, 2> nuls{};
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    nuls[index % 2] += bytes[index] == '\0' ? 1 : 0;
  }
  const auto [fewer, more] = std::minmax(nuls[0], nuls[1]);
  return more > bytes.size() / 4 && fewer * 8 < more ? Encoding{2, nuls[0] > nuls[1]} : Encoding{};
}

bool is_scalar(char32_t code) { return code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF); }

std::string to_utf8(char32_t code) {
  if (code < 0x80) {
    return {static_cast<char>(code)};
  }
  std::string bytes;
  // Each continuation byte leaves the lead byte one bit less for the code.
  unsigned lead_bits = 6;
  for (; code >= 1U << lead_bits; code >>= 6U, --lead_bits) {
    bytes.insert(bytes.begin(), static_cast<char>(0x80U | (code & 0x3FU)));
  }
  return static_cast<char>((0xFEU << lead_bits) | code) + bytes;
}

std::string decode(std::string_view bytes, Encoding encoding, const std::string& name) {
  std::size_t offset = 0;
  const auto refuse = [&] {
    throw InputError(
        fmt::format("{} is broken UTF-{} at byte {}", name, encoding.unit * 8, offset));
  };
  const auto next_unit = [&] {
    if (bytes.size() - offset < encoding.unit) {
      refuse();
    }
    char32_t unit = 0;
    for (std::size_t index = 0; index < encoding.unit; ++index) {
      const std::size_t from = encoding.big_endian ? index : encoding.unit - 1 - index;
      unit = unit << 8U | static_cast<unsigned char>(bytes[offset + from]);
    }
    offset += encoding.unit;
    return unit;
  };
  std::string text;
  while (offset < bytes.size()) {
    char32_t code = next_unit();
    if (encoding.unit == 2 && code >= 0xD800 && code < 0xDC00) {
      if (const char32_t low = next_unit(); low >= 0xDC00 && low <= 0xDFFF) {
        code = 0x10000 + ((code - 0xD800) << 10U) + (low - 0xDC00);
      }
    }
    if (!is_scalar(code)) {
      refuse();
    }
    text += to_utf8(code);
  }
  return text;
}

// CRs before an LF go. A lone CR is a line end only in a file that has no LF.
std::string with_lf_line_ends(std::string_view text) {
  const bool has_lf = text.find('\n') != std::string_view::npos;
  std::string out;
  for (const char byte : text) {
    while (byte == '\n' && out.ends_with('\r')) {
      out.pop_back();
    }
    out += byte == '\r' && !has_lf ? '\n' : byte;
  }
  return out;
}

// The length of the character that starts the text, or 0 if that is not well-formed UTF-8.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) {
    return 1;
  }
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  return is_scalar(code) && to_utf8(code) == text.substr(0, length) ? length : 0;
}

}  // namespace

std::string read_text(const std::string& path, std::string_view role) {
  const std::string name = path == "-" ? "standard input" : fmt::format("{} {}", role, path);
  std::string text = read_bytes(path, name);
  if (const Encoding encoding = detect_encoding(text); encoding.unit > 1) {
    text = decode(text, encoding, name);
  }
  while (text.starts_with(kUtf8Mark)) {
    text.erase(0, kUtf8Mark.size());
  }
  return with_lf_line_ends(text);
}

std::optional<std::string> InputLines::next() {
  std::size_t end = pending_.find('\n');
  while (end == std::string::npos && !ended_) {
    const std::size_t searched = pending_.size();
    ended_ = !read_more(STDIN_FILENO, "standard input", pending_);
    end = pending_.find('\n', searched);
  }
  if (pending_.empty()) {
    return std::nullopt;
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, line.size() + 1);
  line.erase(line.find_last_not_of('\r') + 1);
  return line.substr(line.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0);
}

void check_utf8(std::string_view text, std::string_view role) {
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t length = character_length(text.substr(offset));
    if (length == 0 || text[offset] == '\0') {
      throw InputError(fmt::format("{} is not UTF-8 text: line {} has the byte 0x{:02X}", role,
                                   std::ranges::count(text.substr(0, offset), '\n') + 1,
                                   static_cast<unsigned char>(text[offset])));
    }
    offset += length;
  }
}

}  // namespace nextok::cli
