#pragma once

#include <atomic>
#include <memory>

#include "bindings/python/values.h"
#include "nextok/engine.h"

namespace nextok::python {

using CancelFlag = std::shared_ptr<std::atomic<bool>>;

nb::object reply_result(const Reply& reply);
nb::object step_result(const Step& step);
nb::object completion_result(const Completion& completion);
nb::object scores_result(const Scores& scores, std::span<const std::string> warnings);

// In OpenAI's shape, so that it can join the next call's messages.
nb::object message_result(const ChatMessage& message);

// `load_cancelled` is EngineOptions::cancel, which must outlive the engine and its sequences.
nb::object to_sequence(const CancelFlag& load_cancelled, Sequence sequence);
nb::object to_batch(const CancelFlag& load_cancelled, const Engine& engine);

void bind_sequence(nb::module_& module);
void bind_batch(nb::module_& module);

}  // namespace nextok::python
