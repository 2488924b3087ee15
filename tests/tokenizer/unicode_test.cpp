#include "tokenizer/unicode.h"

#include <gtest/gtest.h>
#include <utf8proc.h>

#include <array>
#include <cstdlib>

#include "support/random.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test {
namespace {

std::string to_nfc(std::string_view text) {
  std::string out;
  tokenizer::append_nfc(text, out);
  return out;
}

std::string with_library(decltype(utf8proc_NFC) normalize, const std::string& text) {
  utf8proc_uint8_t* made = normalize(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str()));
  std::string result = reinterpret_cast<const char*>(made);
  std::free(made);
  return result;
}

// utf8proc_NFC() takes minutes over this.
TEST(Nfc, OrdersAMillionMarks) {
  constexpr std::size_t kPairs = 500000;
  EXPECT_TRUE(to_nfc("a" + repeat("\u0301\u0316", kPairs)) ==
              "\u00E1" + repeat("\u0316", kPairs) + repeat("\u0301", kPairs - 1));
}

TEST(Nfc, ComposesAndKeepsBytesThatAreNotUtf8) {
  EXPECT_EQ(to_nfc("e\u0302\u0323 \u212B"), "\u1EC7 \u00C5");
  EXPECT_EQ(to_nfc("\u1112\u1161\u11AB\uAC00\u11A7"), "\uD55C\uAC00\u11A7");
  EXPECT_EQ(to_nfc("\u0958"), "\u0915\u093C");  // It is excluded from composition.
  EXPECT_EQ(to_nfc("e\xFF\u0301 e\u0301\xCC"), "e\xFF\u0301 \u00E9\xCC");
}

TEST(Nfc, AgreesWithTheLibrarysOwnCall) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"a",          "e",      "\u00E9", "\u1EC7", "\u0301", "\u0316", "\u0323", "\u0344",
       "\u0F73",     "\u0F72", "\u1112", "\u1161", "\u11AB", "\u212B", "\u09C7", "\u09BE",
       "\U0001D165", "\uAC00", "\u8A9E", "\uF900", "\uFF0C", "\u0439"});
  Random random(5);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (int part = 0; part < 12; ++part) {
      text += kParts.at(random.below(kParts.size()));
    }
    ASSERT_EQ(to_nfc(text), with_library(utf8proc_NFC, text)) << text;
  }
}

// Text that needs no change is copied, by a rule of our own for which characters those are.
TEST(Nfc, RestoresEveryCharacterFromItsParts) {
  for (char32_t code = 1; code < 0x30000; ++code) {
    std::string text;
    base::append_utf8(text, base::is_scalar_value(code) ? code : 'a');
    const std::string parts = with_library(utf8proc_NFD, text);
    ASSERT_EQ(to_nfc(text), with_library(utf8proc_NFC, text)) << std::uint32_t{code};
    ASSERT_EQ(to_nfc(parts), to_nfc(text)) << std::uint32_t{code};
  }
}

TEST(WhiteSpace, IsStrippedInAnyScript) {
  EXPECT_EQ(tokenizer::strip_left("\t\u3000\u0085a "), "a ");
  EXPECT_EQ(tokenizer::strip_right(" \xA0\u00A0\n"), " \xA0");
}

}  // namespace
}  // namespace nextok::test
