#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "engine/model.h"
#include "engine/prompt/prompt.h"
#include "json/text.h"
#include "nextok/engine/chat.h"

namespace nextok::engine {

struct ChatOptions {
  // A JSON object of template variables, for those that a request's chat_template_kwargs lacks.
  std::string template_kwargs = "{}";
};

// Turns chat requests into turns, under the model's template. To use another template, give it to
// the Model, since the engine's region markers depend on it too. Threads may share this.
//
//   ChatTurn turn = chat.prepare(body);
//   turn.request.sampling = ...;  // And settings, and cancel.
//   ChatReader reader = turn.reader(seed, choice);
//   engine.generate(turn.request, [&](const Step& step) { return send(reader.read(step)); });
//   send(reader.finish());        // Then message(), called_tools() and warnings().
class Chat {
 public:
  // The keys of a request that prepare() reads. It leaves all others to the caller.
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"messages", "tools", "tool_choice", "parallel_tool_calls", "chat_template_kwargs",
       "reasoning_effort", "reasoning_budget", "add_generation_prompt", "continue_final_message",
       "response_format", "json_schema", "grammar", "allow_unenforced"});

  // Throws InputError for bad options, and for a model that has no template or one that cannot be
  // parsed. A server can keep that message for its chat route, and serve the others.
  explicit Chat(std::shared_ptr<const Model> model, const ChatOptions& options = {});

  // `request` is an object as OpenAI defines it, from json::parse_ordered(). A null is "not given".
  // Throws InputError, whose message starts with the field's name where one is at fault. The limits
  // apply to the rendered text, and throw ContextExceeded or Cancelled.
  [[nodiscard]] ChatTurn prepare(const json::OrderedJson& request,
                                 const PromptLimits& limits = {}) const;

  // The same for these messages, and a JSON object of the other keys. Unknown ones are refused.
  [[nodiscard]] ChatTurn prepare(std::span<const ChatMessage> messages, std::string_view options,
                                 const PromptLimits& limits = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace nextok::engine
