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
#include "engine/prompt/prompt.h"
#include "engine/prompt/truncation.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

using tokenizer::Pipeline;
using Tokens = std::vector<Token>;

// For each token that is wanted. Ordinary text has about four bytes to a token.
constexpr std::size_t kAmpleBytes = 16;

void append(Tokens& tokens, const Tokens& more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

void check_utf8(std::string_view text, std::string_view role, std::size_t offset = 0) {
  if (const std::string valid = base::to_utf8(text); valid != text) {
    throw InputError(fmt::format(
        "{} is not UTF-8 near byte {}", role,
        offset + static_cast<std::size_t>(std::ranges::mismatch(text, valid).in1 - text.begin())));
  }
}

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

void warn_of_cut(TypedPrompt& prompt, std::string warning) {
  prompt.warnings.push_back(std::move(warning));
  prompt.is_truncated = true;
}

Tokens encode_part(const Pipeline& tokenizer, std::string_view text, const PromptLimits& limits) {
  return tokenizer.encode(text, {.starts_text = false, .limits = limits});
}

// A model that was trained on whole repositories has a marker before each file's name.
Tokens snippet_tokens(const Pipeline& tokenizer, const Snippet& snippet,
                      const PromptLimits& limits) {
  check_utf8(snippet.file_name, "a snippet's file name");
  check_utf8(snippet.text, "a snippet");
  const std::optional<Token> separator = tokenizer.named().infill_file;
  if (!separator) {
    return encode_part(tokenizer, snippet.text + "\n\n", limits);
  }
  Tokens tokens = {*separator};
  append(tokens, encode_part(tokenizer, snippet.file_name + "\n" + snippet.text, limits));
  return tokens;
}

// With keep_end, only the newest snippets that fit half of the context stay. Which those are does
// not depend on the text, so their cache lasts while it is typed.
void add_snippets(const Pipeline& tokenizer, const CompleteOptions& options, PromptLimits limits,
                  TypedPrompt& prompt) {
  const std::size_t context = limits.context;
  limits.context = options.keep_end ? context / 2 : context;
  std::vector<Tokens> kept;
  std::size_t size = 0;
  try {
    for (const Snippet& snippet : std::views::reverse(options.snippets)) {
      Tokens tokens = snippet_tokens(tokenizer, snippet, limits);
      size += tokens.size();
      reply_room(size, limits.context);
      kept.push_back(std::move(tokens));
    }
  } catch (const ContextExceeded&) {
    if (!options.keep_end) {
      throw;
    }
    warn_of_cut(prompt, fmt::format("the first {} snippets are left out, to fit the context of {}",
                                    options.snippets.size() - kept.size(), context));
  }
  for (const Tokens& tokens : std::views::reverse(kept)) {
    append(prompt.tokens, tokens);
  }
  if (!kept.empty() && tokenizer.named().infill_file) {
    append(prompt.tokens, snippet_tokens(tokenizer, {.file_name = "untitled"}, limits));
  }
}

// With keep_end, the suffix keeps its start, in at most a quarter of the context.
Tokens suffix_tokens(const Pipeline& tokenizer, const CompleteOptions& options,
                     const PromptLimits& limits, TypedPrompt& prompt) {
  const std::string_view suffix = options.suffix.value();
  check_utf8(suffix, "the suffix");
  if (!options.keep_end) {
    return encode_part(tokenizer, suffix, limits);
  }
  const std::size_t most = limits.context / 4;
  const std::string_view start =
      suffix.substr(0, base::next_char_start(suffix, std::min(suffix.size(), kAmpleBytes * most)));
  Tokens tokens = encode_part(tokenizer, start, {.cancel = limits.cancel});
  if (tokens.size() > most || start.size() < suffix.size()) {
    tokens.resize(std::min(tokens.size(), most));
    warn_of_cut(
        prompt,
        fmt::format(
            "all but the first {} tokens of the suffix are left out, to fit the context of {}",
            tokens.size(), limits.context));
  }
  return tokens;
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
  if (options.suffix) {
    const tokenizer::NamedTokens& named = tokenizer.named();
    if (!named.infill_prefix || !named.infill_suffix || !named.infill_middle) {
      throw InputError("suffix",
                       "a suffix needs fill-in-the-middle tokens, and the model has none");
    }
    tokens.push_back(*named.infill_prefix);
    after = {*named.infill_suffix};
    append(after, suffix_tokens(tokenizer, options, limits, prompt));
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
  warn_of_lost_bytes(
      tokenizer, std::string(whole.substr(skipped_bytes)) + options.suffix.value_or(""), prompt);

  const std::size_t dropped = options.keep_end ? drop_oldest(tokens, head, typed.size(),
                                                             options.settings.max_tokens, context)
                                               : 0;
  if (skipped_bytes != 0) {
    warn_of_cut(
        prompt,
        fmt::format("all but the last {} tokens of the text are left out, to fit the context of {}",
                    typed.size() - dropped, context));
  } else if (dropped != 0) {
    warn_of_cut(prompt, dropped_warning(dropped, context));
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
