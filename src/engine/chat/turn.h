#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "chat/reply/parser.h"
#include "engine/model.h"
#include "engine/prompt/prompt.h"
#include "nextok/engine/chat.h"
#include "nextok/json/text.h"

namespace nextok::engine {

// Messages in the shape of OpenAI's API. Throws InputError for text that is not UTF-8.
json::OrderedJson messages_json(std::span<const ChatMessage> messages);

// A model that wants a start token gets one, whether its template writes none, one or two.
void start_once(const tokenizer::Pipeline& tokenizer, std::vector<Token>& prompt);

// Renders `fields`, which has `messages` and the chat options, under the model's template. The turn
// has the tokens, the first region and the constraints. `limits_for` gives the limits on tokenizing
// a text of that size. Throws InputError, and what those limits throw.
ChatTurn render_turn(const ModelData& model, const json::OrderedJson& fields,
                     const std::function<PromptLimits(std::size_t bytes)>& limits_for);

// For ReplyParser::finish().
bool has_stopped(std::optional<FinishReason> reason);

// The ids of its tool calls depend on the prompt, the seed, the choice and the call's index alone.
std::unique_ptr<chat::ReplyParser> make_parser(std::shared_ptr<const chat::ReplyAutomaton> format,
                                               std::span<const Token> prompt, std::uint64_t seed,
                                               std::uint32_t choice);

}  // namespace nextok::engine
