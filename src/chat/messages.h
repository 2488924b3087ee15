#pragma once

#include "chat/dialect.h"
#include "chat/fields.h"

namespace nextok::chat {

inline constexpr std::size_t kMaxMessages = 16384;

// OpenAI's messages as this template expects them: content is always text, a call's arguments are
// an object, and a developer is the system unless the template knows both. Throws InputError.
OrderedJson read_messages(const Field& messages, const Dialect& dialect, Ignored& ignored);

}  // namespace nextok::chat
