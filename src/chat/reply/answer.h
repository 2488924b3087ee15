#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "chat/fields.h"

namespace nextok::chat {

// The fields that constrain an answer. A request has one at most.
inline constexpr std::array kAnswerFields = {
    "response_format", "json_schema", "grammar", "regex", "choices", "structured_outputs"};

// What a request says that its answer must be.
struct Answer {
  enum class Kind : std::uint8_t { schema, gbnf, regex, choices };

  Kind kind = Kind::schema;
  std::string field;  // One of kAnswerFields.
  Field value;        // A schema that is not given allows any object.
  bool is_strict = false;
  std::string description = {};

  [[nodiscard]] bool has_schema() const { return kind == Kind::schema && value.given(); }
};

// Nothing if the answer is free. Throws InputError.
std::optional<Answer> read_answer(const Field& request, IgnoredFields& ignored);

// Unless show_schema is false, puts the answer's schema before the last text from the user. The
// messages are as read_messages() gives them.
void show_schema(const Field& request, OrderedJson& messages, IgnoredFields& ignored);

}  // namespace nextok::chat
