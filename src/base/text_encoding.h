#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Text files are UTF-8, unless a byte order mark says UTF-16 or UTF-32. Nothing is guessed.
namespace nextok::base {

struct DecodedText {
  std::string text;         // Without a byte order mark. UTF-8 is passed on unchecked.
  std::size_t skipped = 0;  // Bytes at the start that were the rest of a cut character.
};

// Converts a file's bytes to UTF-8. If they are only its end, `start` has its first four bytes.
// Throws InputError, which begins with `name`, for broken UTF-16 or UTF-32 and for a NUL.
DecodedText decode_text(std::string bytes, const std::string& name, std::string_view start = {});

}  // namespace nextok::base
