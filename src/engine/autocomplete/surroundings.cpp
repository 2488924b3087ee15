#include "engine/autocomplete/surroundings.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

using tokenizer::Pipeline;

Tokens encode_part(const Pipeline& tokenizer, std::string_view text, const PromptLimits& limits,
                   TypedPrompt& prompt) {
  Tokenized part = {.tokens = tokenizer.encode(text, {.starts_text = false, .limits = limits})};
  warn_of_lost_bytes(tokenizer, text, part);
  for (std::string& warning : part.warnings) {
    if (std::ranges::count(prompt.warnings, warning) == 0) {
      prompt.warnings.push_back(std::move(warning));
    }
  }
  return std::move(part.tokens);
}

// A model that was trained on whole repositories has a marker before each file's name.
Tokens snippet_tokens(const Pipeline& tokenizer, const Snippet& snippet, const PromptLimits& limits,
                      TypedPrompt& prompt) {
  check_utf8(snippet.file_name, "a snippet's file name");
  check_utf8(snippet.text, "a snippet");
  const std::optional<Token> separator = tokenizer.named().infill_file;
  if (!separator) {
    return encode_part(tokenizer, snippet.text + "\n\n", limits, prompt);
  }
  Tokens tokens = {*separator};
  append(tokens, encode_part(tokenizer, snippet.file_name + "\n" + snippet.text, limits, prompt));
  return tokens;
}

}  // namespace

void check_utf8(std::string_view text, std::string_view role, std::size_t offset) {
  if (const std::string valid = base::to_utf8(text); valid != text) {
    throw InputError(fmt::format(
        "{} is not UTF-8 near byte {}", role,
        offset + static_cast<std::size_t>(std::ranges::mismatch(text, valid).in1 - text.begin())));
  }
}

void add_snippets(const Pipeline& tokenizer, const CompleteOptions& options, PromptLimits limits,
                  TypedPrompt& prompt) {
  const std::size_t context = limits.context;
  limits.context = options.keep_end ? context / 2 : context;
  std::vector<Tokens> kept;
  std::size_t size = 0;
  try {
    for (const Snippet& snippet : std::views::reverse(options.snippets)) {
      Tokens tokens = snippet_tokens(tokenizer, snippet, limits, prompt);
      size += tokens.size();
      reply_room(size, limits.context);
      kept.push_back(std::move(tokens));
    }
  } catch (const ContextExceeded&) {
    if (!options.keep_end) {
      throw;
    }
    prompt.warn_of_cut(fmt::format("the first {} snippets are left out, to fit the context of {}",
                                   options.snippets.size() - kept.size(), context));
  }
  for (const Tokens& tokens : std::views::reverse(kept)) {
    append(prompt.tokens, tokens);
  }
  if (!kept.empty() && tokenizer.named().infill_file) {
    append(prompt.tokens, snippet_tokens(tokenizer, {.file_name = "untitled"}, limits, prompt));
  }
}

Tokens suffix_tokens(const Pipeline& tokenizer, const CompleteOptions& options, std::size_t room,
                     const PromptLimits& limits, TypedPrompt& prompt) {
  const std::string_view suffix = options.suffix.value();
  check_utf8(suffix, "the suffix");
  if (!options.keep_end) {
    return encode_part(tokenizer, suffix, limits, prompt);
  }
  const std::size_t share = limits.context / 8;
  const std::size_t most = std::max(room, share);
  const std::string_view start =
      suffix.substr(0, base::next_char_start(suffix, std::min(suffix.size(), kAmpleBytes * most)));
  Tokens tokens = encode_part(tokenizer, start, {.cancel = limits.cancel}, prompt);
  if (tokens.size() > most || start.size() < suffix.size()) {
    tokens.resize(std::min(tokens.size(), share));
    prompt.warn_of_cut(fmt::format(
        "all but the first {} tokens of the suffix are left out, to fit the context of {}",
        tokens.size(), limits.context));
  }
  return tokens;
}

}  // namespace nextok::engine
