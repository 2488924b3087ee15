#include "engine/autocomplete/typed_prompt.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "engine/autocomplete/surroundings.h"
#include "engine/prompt/prompt.h"
#include "engine/prompt/truncation.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

using tokenizer::Pipeline;

// One token for each byte of an unfinished character, so that healing can take off each.
Tokens byte_tokens(const Pipeline& tokenizer, std::string_view bytes) {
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

// Only the last bytes are looked at, since the text may be huge.
std::string_view without_cut_character(std::string_view text) {
  const std::string_view end = text.substr(text.size() - std::min<std::size_t>(text.size(), 4));
  return text.substr(0, text.size() - base::unfinished_bytes(end));
}

struct TypedText {
  std::size_t skipped_bytes = 0;  // At the start of the text, never tokenized.
  Tokens tokens;
};

// Where to start tokenizing a huge text: the offsets of ever longer tails, and finally 0, which is
// the only one for an ordinary text. They are aligned, so typing seldom invalidates the KV cache.
std::vector<std::size_t> tail_starts(std::string_view text, std::size_t context) {
  std::size_t window = std::bit_ceil(std::max(std::size_t{128} * 1024, kAmpleBytes * context));
  std::vector<std::size_t> starts;
  for (; 2 * window <= text.size(); window *= 2) {
    const std::size_t cut = (text.size() / window - 1) * window;
    starts.push_back(base::next_char_start(text, cut));
  }
  starts.push_back(0);
  return starts;
}

// With `keep_end`, a huge text is tokenized only from the shortest tail that overfills the context.
TypedText encode_typed_text(const Pipeline& tokenizer, std::string_view text, bool keep_end,
                            const PromptLimits& limits, EncodeCache* cache) {
  const auto encode = [&](std::string_view part, const PromptLimits& within) {
    return cache != nullptr ? cache->encode(tokenizer.normalize(part), within).tokens
                            : tokenizer.encode(part, {.limits = within});
  };
  if (!keep_end) {
    check_utf8(text, "the text");
    return {.tokens = encode(text, limits)};
  }
  // A tail's first tokens may differ from the whole text's, so they must be among those dropped.
  constexpr std::size_t kSpareTokens = 64;
  TypedText typed;
  for (const std::size_t start : tail_starts(text, limits.context)) {
    const std::string_view tail = text.substr(start);
    check_utf8(tail, "the text", start);
    typed = {.skipped_bytes = start, .tokens = encode(tail, {.cancel = limits.cancel})};
    if (typed.tokens.size() > limits.context + kSpareTokens) {
      break;
    }
  }
  return typed;
}

// The tokens that keep_end sets aside for the reply. Snippets may take half of the context, so
// beside those it is little enough to leave the text a quarter.
std::int64_t reserved_tokens(const CompleteOptions& options, std::size_t context) {
  const std::int64_t wanted = options.settings.max_tokens;
  const auto share = static_cast<std::int64_t>(context / 8);
  return options.snippets.empty() || (wanted >= 0 && wanted < share) ? wanted : share;
}

// How many of the last tokens hold a part of the text's last line.
std::size_t last_line_size(const Pipeline& tokenizer, std::span<const Token> tokens) {
  std::size_t size = 0;
  for (const Token token : std::views::reverse(tokens)) {
    const std::string_view bytes = tokenizer.bytes(token);
    if (bytes.find('\n') != std::string_view::npos) {
      return size + (bytes.ends_with('\n') ? 0 : 1);
    }
    ++size;
  }
  return size;
}

}  // namespace

TypedPrompt typed_prompt(const Pipeline& tokenizer, std::string_view text,
                         const CompleteOptions& options, std::size_t context, EncodeCache* cache) {
  const std::string_view whole = without_cut_character(text);
  if (whole.size() != text.size() && !options.settings.token_healing) {
    throw InputError("the text ends inside a character, which needs token_healing");
  }
  const PromptLimits limits = {.context = context, .cancel = options.cancel};
  const auto [skipped_bytes, typed] =
      encode_typed_text(tokenizer, whole, options.keep_end, limits, cache);
  TypedPrompt prompt;
  Tokens& tokens = prompt.tokens;
  Tokens after;
  if (tokenizer.bos()) {
    tokens.push_back(*tokenizer.bos());
  }
  add_snippets(tokenizer, options, limits, prompt);
  const std::int64_t reserved = reserved_tokens(options, context);
  if (options.suffix) {
    const tokenizer::NamedTokens& named = tokenizer.named();
    if (!named.infill_prefix || !named.infill_suffix || !named.infill_middle) {
      throw InputError("suffix",
                       "a suffix needs fill-in-the-middle tokens, and the model has none");
    }
    tokens.push_back(*named.infill_prefix);
    after = {*named.infill_suffix};
    const std::size_t taken = tokens.size() + typed.size() + 2;  // With the other two markers.
    const std::size_t room = std::max(prompt_room(reserved, context), taken) - taken;
    append(after, suffix_tokens(tokenizer, options, room, limits, prompt));
    after.push_back(*named.infill_middle);
  }
  const std::size_t head = tokens.size();
  append(tokens, typed);
  append(tokens, after);
  if (tokens.empty()) {
    throw InputError(fmt::format("the text {}, and the model has no start token to continue from",
                                 text.empty() ? "is empty" : "has no whole token"));
  }
  append(tokens, byte_tokens(tokenizer, text.substr(whole.size())));
  warn_of_lost_bytes(tokenizer, whole.substr(skipped_bytes), prompt);

  const std::size_t dropped =
      options.keep_end ? drop_oldest(tokens, head, typed.size(), reserved, context) : 0;
  if (skipped_bytes != 0) {
    prompt.warn_of_cut(
        fmt::format("all but the last {} tokens of the text are left out, to fit the context of {}",
                    typed.size() - dropped, context));
  } else if (dropped != 0) {
    prompt.warn_of_cut(dropped_warning(dropped, context));
  }
  // The caret's line moves behind the suffix. There healing can reach it, and a keystroke leaves
  // the suffix cached.
  if (options.suffix && options.settings.token_healing) {
    const std::size_t line = last_line_size(tokenizer, std::span(typed).subspan(dropped));
    const auto caret = tokens.begin() + static_cast<std::ptrdiff_t>(head + typed.size() - dropped);
    std::rotate(caret - static_cast<std::ptrdiff_t>(line), caret, caret + std::ssize(after));
  }
  return prompt;
}

}  // namespace nextok::engine
