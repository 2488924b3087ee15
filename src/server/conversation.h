#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "server/request_body.h"

namespace nextok::server {

// The elements of a list, or none if it is not given. Each must be an object.
std::vector<Field> objects_in(const Field& list);

// Builds the messages and tools that the engine takes, which have the shape of OpenAI's chat, from
// the parts of another dialect's request. `origin` is the part that errors are to name.
class Conversation {
 public:
  explicit Conversation(RequestBody& body) : body_(&body) {}

  [[nodiscard]] json::IgnoredFields& ignored() { return ignored_; }

  void add_message(const Field& origin, std::string_view role, std::string text);
  void add_result(const Field& origin, const Field& call_id, std::string text);

  // These three add to the assistant's turn that is open, or open one.
  void add_reasoning(const Field& origin, std::string_view text);
  void add_answer(const Field& origin, std::string_view text);
  void add_call(const Field& origin, const Field& id, std::string name, OrderedJson arguments);
  void close_turn() { is_turn_open_ = false; }

  // Whether the last message is the assistant's, and has this key.
  [[nodiscard]] bool ends_in_turn_with(std::string_view key) const;

  // `tool` has any `strict`, and under `schema_key` any schema.
  void add_tool(const Field& tool, std::string name, std::string description,
                std::string_view schema_key);

  // Gives the body its `tools` and the warnings, and returns the messages. Call it once, last.
  JsonValue finish();

 private:
  OrderedJson& turn(const Field& origin);

  RequestBody* body_;
  json::IgnoredFields ignored_;
  OrderedJson messages_ = OrderedJson::array();
  OrderedJson tools_ = OrderedJson::array();
  bool is_turn_open_ = false;
};

// A tool_choice that names a function.
OrderedJson named_function(std::string name);

// The text of a field, or nothing if it is not given.
std::string text_or_none(const Field& field);

}  // namespace nextok::server
