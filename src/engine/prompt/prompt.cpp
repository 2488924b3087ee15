#include "engine/prompt/prompt.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "engine/model.h"
#include "nextok/engine/prepare.h"
#include "nextok/error.h"

namespace nextok::engine {

void warn_of_lost_bytes(const tokenizer::Pipeline& tokenizer, std::string_view text,
                        Tokenized& prompt) {
  std::bitset<256> seen;
  const auto mark_seen = [&](std::string_view bytes) {
    for (const char byte : bytes) {
      seen.set(static_cast<unsigned char>(byte));
    }
  };
  mark_seen(" \t\n\r");  // Some control tokens take the white space beside them, by design.
  for (const Token token : prompt.tokens) {
    mark_seen(tokenizer.bytes(token));
  }
  for (const char byte : tokenizer.normalize(text)) {
    if (const auto value = static_cast<unsigned char>(byte); !seen.test(value)) {
      seen.set(value);
      prompt.warnings.push_back(fmt::format(
          "the model has no token for the prompt's byte 0x{:02X}, and does not see it", value));
    }
  }
}

std::vector<Token> encode_spans(const tokenizer::Pipeline& tokenizer,
                                std::span<const chat::Span> spans, const PromptLimits& limits) {
  std::string text;
  std::vector<tokenizer::ByteRange> data;
  for (const chat::Span& span : spans) {
    if (span.is_data && !span.text.empty()) {
      data.push_back({text.size(), text.size() + span.text.size()});
    }
    text += span.text;
  }
  return tokenizer.encode(text, {.parse_special = true, .plain = data, .limits = limits});
}

Tokenized raw_prompt(const ModelData& model, std::string_view text, bool parse_special,
                     const PromptLimits& limits) {
  Tokenized prompt{model.tokenizer().encode(
      text, {.add_bos = true, .parse_special = parse_special, .limits = limits})};
  if (prompt.tokens.empty()) {
    throw InputError("prompt",
                     "the prompt is empty, and the model has no start token to continue from");
  }
  warn_of_lost_bytes(model.tokenizer(), text, prompt);
  return prompt;
}

std::size_t default_context(std::size_t trained_context, std::size_t prompt_tokens,
                            std::int64_t max_tokens) {
  constexpr std::size_t kDefaultReplyRoom = 2048;
  const std::size_t reply = std::min(
      max_tokens < 0 ? kDefaultReplyRoom : static_cast<std::size_t>(max_tokens), trained_context);
  return std::min(trained_context, std::max(kDefaultContext, prompt_tokens + reply));
}

std::size_t reply_room(std::size_t prompt_tokens, std::size_t context) {
  if (prompt_tokens >= context) {
    throw ContextExceeded(
        "prompt",
        fmt::format("the prompt has {} tokens, and the context of {} must hold the reply as well",
                    prompt_tokens, context));
  }
  return context - prompt_tokens;
}

}  // namespace nextok::engine
