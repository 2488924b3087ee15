#include "engine/prompt/prompt.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "engine/model.h"
#include "nextok/error.h"

namespace nextok::engine {

void warn_of_lost_bytes(const model::Tokenizer& tokenizer, std::string_view text, Prompt& prompt) {
  std::bitset<256> seen;
  const auto see = [&](std::string_view bytes) {
    for (const char byte : bytes) {
      seen.set(static_cast<unsigned char>(byte));
    }
  };
  see(" \t\n\r");  // Some control tokens take the white space beside them, by design.
  for (const Token token : prompt.tokens) {
    see(tokenizer.bytes(token));
  }
  for (const char byte : tokenizer.normalize(text)) {
    if (const auto value = static_cast<unsigned char>(byte); !seen.test(value)) {
      seen.set(value);
      prompt.warnings.push_back(fmt::format(
          "the model has no token for the prompt's byte 0x{:02X}, and does not see it", value));
    }
  }
}

Prompt raw_prompt(const Model& model, const std::string& text, const PromptLimits& limits) {
  Prompt prompt{
      model.tokenizer().encode(text, {.add_bos = true, .parse_special = true, .limits = limits})};
  if (prompt.tokens.empty()) {
    throw InputError("the prompt is empty, and the model has no start token to continue from");
  }
  warn_of_lost_bytes(model.tokenizer(), text, prompt);
  return prompt;
}

std::size_t default_context(std::size_t trained_context, std::size_t prompt_tokens,
                            std::optional<std::size_t> max_tokens) {
  const std::size_t reply = std::min(max_tokens.value_or(kDefaultReplyRoom), trained_context);
  return std::min(trained_context, std::max(kDefaultContext, prompt_tokens + reply));
}

std::size_t reply_room(std::size_t prompt_tokens, std::size_t context) {
  if (prompt_tokens >= context) {
    throw ContextExceeded(
        fmt::format("the prompt has {} tokens, and the context of {} must hold the reply as well",
                    prompt_tokens, context));
  }
  return context - prompt_tokens;
}

std::string cut_warning(std::size_t max_tokens, std::size_t room, std::size_t context) {
  return fmt::format("max_tokens {} is cut to {}, all that the context of {} has left", max_tokens,
                     room, context);
}

}  // namespace nextok::engine
