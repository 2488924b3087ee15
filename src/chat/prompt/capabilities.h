#pragma once

#include <cstdint>
#include <string>

namespace nextok::chat {

// What a template needs of the ids of calls.
enum class CallIds : std::uint8_t {
  optional,
  needed,
  nine_characters,  // Letters and digits, as Mistral's templates demand.
  named,            // The id is all that it shows of the name: functions.NAME:INDEX.
};

// What a template does with each part of a conversation. It "shows" a part if it writes it, and
// neither drops it nor raises an error.
struct Capabilities {
  bool knows_developer = false;  // As a role.
  bool needs_parts = false;      // It shows content only as a list of parts.
  bool shows_system = true;
  bool shows_system_alone = true;         // With no other message.
  bool shows_system_after_answer = true;  // Where the last message is not the user's.
  bool shows_leading_systems = true;      // Several of them.
  bool shows_later_systems = true;
  bool takes_repeated_roles = true;  // Such as two messages of the user in a row.
  bool drops_names = false;
  std::string reasoning_key = {};  // Of an assistant's message. Empty if it shows no reasoning.
  bool needs_reasoning = false;    // In every one of those, if only as an empty text.

  bool needs_tools = false;  // As a list, if only an empty one.
  bool shows_tools = false;
  bool shows_calls = false;
  bool shows_results = false;
  bool shows_lone_results = true;         // Those that follow no call.
  bool needs_answer_after_calls = false;  // Before the user may speak again.
  bool shows_parallel_calls = true;
  bool needs_text_arguments = false;
  CallIds call_ids = CallIds::optional;
  // These are about the content of a message that has calls.
  bool takes_null_content = true;
  bool needs_null_content = false;  // Where it would be empty.
  bool shows_calls_beside_content = true;
  bool shows_content_beside_calls = true;
  bool takes_reasoning_beside_content = true;
};

}  // namespace nextok::chat
