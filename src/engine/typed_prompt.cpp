#include "engine/typed_prompt.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "decode/utf8.h"
#include "engine/spelling.h"
#include "engine/truncation.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

using model::Tokenizer;
using Tokens = std::vector<Token>;

void append(Tokens& tokens, const Tokens& more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

void check_whole(std::string_view text, std::string_view role) {
  if (const std::string mended = decoding::to_utf8(text); mended != text) {
    throw InputError(fmt::format("{} is not UTF-8 near byte {}", role,
                                 std::ranges::mismatch(text, mended).in1 - text.begin()));
  }
}

// The start of a character, which the tokenizer would take for U+FFFD.
Tokens spell_bytes(const Tokenizer& tokenizer, std::string_view bytes) {
  Tokens tokens;
  for (const char& byte : bytes) {
    Token token = 0;
    while (std::cmp_less(token, tokenizer.size()) &&
           tokenizer.bytes(token) != std::string_view(&byte, 1)) {
      ++token;
    }
    if (std::cmp_equal(token, tokenizer.size())) {
      throw InputError(fmt::format("the model has no token for the text's byte 0x{:02X}",
                                   static_cast<unsigned char>(byte)));
    }
    tokens.push_back(token);
  }
  return tokens;
}

}  // namespace

Prompt typed_prompt(const Tokenizer& tokenizer, std::string_view text,
                    const CompleteOptions& options, std::size_t context, LastTyped* last) {
  const std::string_view whole = text.substr(0, text.size() - decoding::unfinished_bytes(text));
  check_whole(whole, "the text");
  if (whole.size() != text.size() && !options.settings.token_healing) {
    throw InputError("the text ends inside a character, which needs token_healing");
  }
  Prompt prompt;
  Tokens& tokens = prompt.tokens;
  Tokens after;
  if (tokenizer.bos()) {
    tokens.push_back(*tokenizer.bos());
  }
  if (options.suffix) {
    const std::optional<model::InfillTokens>& infill = tokenizer.infill();
    if (!infill) {
      throw InputError("a suffix needs fill-in-the-middle tokens, and the model has none");
    }
    check_whole(*options.suffix, "the suffix");
    tokens.push_back(infill->prefix);
    after = {infill->suffix};
    append(after, spell(tokenizer, *options.suffix, false));
    after.push_back(infill->middle);
  }
  const std::size_t head = tokens.size();
  const Tokens typed = spell(tokenizer, whole, true, last);
  append(tokens, typed);
  append(tokens, after);
  if (tokens.empty()) {
    throw InputError(fmt::format("the text {}, and the model has no start token to continue from",
                                 text.empty() ? "is empty" : "has no whole token"));
  }
  // These come last even after a suffix, where healing can reach them.
  append(tokens, spell_bytes(tokenizer, text.substr(whole.size())));
  warn_of_lost_bytes(tokenizer, std::string(whole) + options.suffix.value_or(""), prompt);

  const std::size_t dropped = options.keep_end ? drop_oldest(tokens, head, typed.size(),
                                                             options.settings.max_tokens, context)
                                               : 0;
  if (dropped != 0) {
    prompt.warnings.push_back(dropped_warning(dropped, context));
  }
  return prompt;
}

}  // namespace nextok::engine
