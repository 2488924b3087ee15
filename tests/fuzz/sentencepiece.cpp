// The input is a tokenizer.model.

#include "fuzz/fuzz.h"
#include "nextok/tokenizer.h"

namespace nextok::fuzz {
namespace {

std::string field(char tag, const std::string& bytes) {
  return std::string{tag, static_cast<char>(bytes.size())} + bytes;
}

std::string piece(const std::string& text, char type) {
  return field('\x0A', field('\x0A', text) + "\x15\x01\x01\x80\xBF\x18" + type);
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string bpe_with_byte_fallback = "\x18\x02\x98\x02\x01";
  const std::string keeps_spaces("\x20\x00", 2);
  return {piece("<unk>", 2) + piece("<s>", 3) + piece("</s>", 3) + piece("<0x61>", 6) +
          piece("\u2581", 1) + piece("b", 1) + piece("\u2581b", 1) + piece("<x>", 4) +
          field('\x12', bpe_with_byte_fallback) + field('\x1A', keeps_spaces)};
}

void run(std::string_view input) {
  const Tokenizer tokenizer(write_scratch_file("other.model", input));
  const std::vector<Token> ids =
      tokenizer.encode("ab b<x> <s>", {.add_special = true, .parse_special = true});
  static_cast<void>(tokenizer.decode(ids));
  require(tokenizer.vocabulary().size() == tokenizer.size(), "the vocabulary has every token");
}

}  // namespace nextok::fuzz
