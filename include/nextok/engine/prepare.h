#pragma once

// The one path from what a user asks for to what the engine decodes. The command, the server, C and
// Python each turn their syntax into a GenerateRequest, and leave all else to prepare().

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "nextok/chat.h"
#include "nextok/engine/engine.h"
#include "nextok/engine/model.h"
#include "nextok/engine/request.h"
#include "nextok/engine/request_options.h"

namespace nextok {

namespace engine {
struct ReplyLayout;
}

// Text to be continued as it stands, with no chat template.
struct RawPrompt {
  std::string text;
};

// A JsonValue is a list of messages as OpenAI's API has them.
using Prompt = std::variant<RawPrompt, std::vector<Token>, std::vector<ChatMessage>, JsonValue>;

struct GenerateRequest {
  std::vector<Prompt> prompts = {};  // They are decoded as one batch. Messages must stand alone.
  Options options = {};
  // Text after each RawPrompt, with a gap between for the reply. Markers that either spells stay
  // text.
  std::optional<std::string> suffix = {};
  std::size_t choices = 1;                    // Replies to each prompt.
  const std::atomic<bool>* cancel = nullptr;  // As Request::cancel. It stops prepare() too.
};

// What one request may bring and grow, for a program that serves strangers.
struct RequestLimits {
  std::size_t stops = SIZE_MAX;
  std::size_t stop_bytes = SIZE_MAX;  // Of each.
  std::size_t stop_tokens = SIZE_MAX;
  std::size_t biases = SIZE_MAX;
  std::size_t listed_tokens = SIZE_MAX;         // In banned_tokens, and in dry_breaker_tokens.
  std::size_t prompt_tokens = SIZE_MAX;         // Of all prompts,
  std::size_t choice_prompt_tokens = SIZE_MAX;  // and that times `choices`.
  // The text that keep_end may cut. More is refused as soon as it is known to overfill the context.
  std::size_t keep_end_bytes = SIZE_MAX;
  // Each reply has an even share of these two, so where it ends does not depend on the others.
  std::size_t reply_tokens = SIZE_MAX;
  std::size_t reply_bytes = SIZE_MAX;
  // With false, a token's logprobs are in its event alone, and do not pile up in the Reply.
  bool keeps_logprobs = true;
  std::size_t banned_strings = SIZE_MAX;
  std::size_t banned_bytes = SIZE_MAX;  // Of all of them. Each is also held to stop_bytes.
};

// The context that a model gets if nobody names one, unless a prompt and its reply need more.
inline constexpr std::size_t kDefaultContext = 4096;

// What a program decides for all of its requests.
struct RequestPolicy {
  Options defaults = {};  // Between a request's own options and the model's. Use Source::server.
  RequestLimits limits = {};
  // That of the engine. With 0, PreparedRequest::context is chosen to suit the prompts.
  std::size_t context = 0;
};

struct PreparedRequest {
  // For Engine::generate() or Sequence::feed(), with the first prompt. A ReplyStream takes them
  // all.
  Request request;
  std::vector<std::vector<Token>> prompts;
  std::size_t choices = 1;
  ReplySettings settings;  // Each with its source, and with a seed.
  std::size_t context = 0;
  std::vector<std::string> warnings;                  // Of what was given to no effect.
  std::shared_ptr<const engine::ReplyLayout> layout;  // For ReplyReader and ReplyStream.
};

// Applies defaults and limits, renders and tokenizes the prompts, and compiles the constraints.
// Throws Cancelled, ContextExceeded, and InputError with the field that is at fault.
PreparedRequest prepare(const Model& model, GenerateRequest request,
                        const RequestPolicy& policy = {});

// The same, with the engine's model and context.
PreparedRequest prepare(const Engine& engine, GenerateRequest request);

}  // namespace nextok
