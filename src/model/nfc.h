#pragma once

#include <string>
#include <string_view>

namespace nextok::model {

// UTF-8 text in Unicode's composed normal form. Bytes that are not UTF-8 are kept as they are.
std::string to_nfc(std::string_view text);

}  // namespace nextok::model
