#include "model/nfc.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include "nextok/error.h"

namespace nextok::model {

std::string to_nfc(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string composed;
  if (const icu::Normalizer2* nfc = icu::Normalizer2::getNFCInstance(status)) {
    icu::StringByteSink<std::string> sink(&composed);
    nfc->normalizeUTF8(0, text, sink, nullptr, status);
  }
  if (U_FAILURE(status) != 0) {
    throw Error(fmt::format("cannot normalize the text: {}", u_errorName(status)));
  }
  return composed;
}

}  // namespace nextok::model
