#pragma once

#include <array>
#include <span>

#include "tokenizer/byte_bpe.h"

namespace nextok::test {

// The first eight are characters of each class that splitting rules tell apart.
inline constexpr auto kRunUnits = std::to_array<std::string_view>(
    {"z", "Z", "7", " ", "\n", "!", "\u0301", "\u8A9E", "ab ", "<|endoftext|>", "\xFF"});

// Runs merge into tokens of up to eight units, so a cut at a wrong place changes the ids.
inline ByteBpe merging_runs() {
  ByteBpe vocabulary;
  vocabulary.merge("\xCC", "\x81");
  vocabulary.merge("\xE8", "\xAA");
  vocabulary.merge("\xE8\xAA", "\x9E");
  vocabulary.merge("a", "b");
  vocabulary.merge(" ", "ab");
  for (const std::size_t size : {1, 2, 4}) {
    for (const std::string_view unit : std::span(kRunUnits).first(8)) {
      vocabulary.merge(repeat(unit, size), repeat(unit, size));
    }
  }
  return vocabulary;
}

}  // namespace nextok::test
