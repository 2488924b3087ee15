#pragma once

#include <atomic>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/jinja/template.h"
#include "chat/prompt/capabilities.h"

namespace nextok::chat {

struct ProbeOptions {
  bool has_tools = true;
  bool opens_turn = false;
  bool thinks = true;
};

// A template and its capabilities. They are found by rendering small probe conversations, so a new
// template needs no entry in any list.
class ChatTemplate {
 public:
  using Text = std::optional<std::string>;  // Nothing where the template raises an error.

  // `tokens` are the variables such as bos_token. Throws InputError if it cannot be parsed.
  ChatTemplate(std::string_view source, OrderedJson tokens);

  [[nodiscard]] const Template& jinja() const { return jinja_; }
  [[nodiscard]] const Capabilities& can() const { return can_; }

  // `data` has `messages`, `tools` and any other variables, and gains those that templates expect.
  // Throws as Template::render() does.
  [[nodiscard]] std::vector<Span> render(OrderedJson& data, bool opens_turn,
                                         const std::atomic<bool>* cancel) const;

  // Renders messages that are as read_messages() gives them.
  [[nodiscard]] Text probe(std::initializer_list<OrderedJson> messages,
                           ProbeOptions options = {}) const;
  // The same for what follows a question.
  [[nodiscard]] Text probe_turn(const OrderedJson& message) const;
  [[nodiscard]] Text probe_opening(bool thinks) const;

 private:
  [[nodiscard]] OrderedJson complete(OrderedJson& data, bool opens_turn) const;
  void probe_roles();
  void probe_call_fields();
  void probe_calls();
  void probe_reasoning();

  Template jinja_;
  OrderedJson tokens_;
  Capabilities can_;
};

std::string text_of(std::span<const Span> spans);

inline bool shows(const ChatTemplate::Text& text, std::string_view part) {
  return text && text->find(part) != std::string::npos;
}

}  // namespace nextok::chat
