#pragma once

#include <string>
#include <string_view>

namespace nextok::tokenizer {

bool is_letter(char32_t code);
bool is_punctuation(char32_t code);
bool is_white_space(char32_t code);

// These remove white space from one end of any bytes.
std::string_view strip_left(std::string_view text);
std::string_view strip_right(std::string_view text);

// Appends UTF-8 text in Unicode's composed normal form. Bytes that are not UTF-8 are kept.
void append_nfc(std::string_view text, std::string& out);

}  // namespace nextok::tokenizer
