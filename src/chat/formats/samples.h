#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chat/formats/atoms.h"
#include "chat/formats/format.h"
#include "chat/prompt/chat_template.h"

namespace nextok::chat {

// What a vocabulary tells about a template's texts.
struct SpecialTokens {
  Atoms::Tokens all = {};   // The control and the added tokens.
  Atoms::Tokens ends = {};  // Those that end a reply.
};

// A text up to its first token that ends a reply, or nothing if it has none.
std::optional<std::string_view> before_end_token(std::string_view text, const Atoms& atoms,
                                                 const SpecialTokens& tokens);

// What a template writes for an assistant's message, cut down to what the model itself would write.
// The arguments must outlive it.
class Samples {
 public:
  Samples(const ChatTemplate& chat_template, const SpecialTokens& tokens, const Atoms& atoms);

  [[nodiscard]] const ChatTemplate& chat_template() const { return *template_; }
  [[nodiscard]] const Atoms& atoms() const { return *atoms_; }
  [[nodiscard]] const std::string& opening(bool thinks) const {
    return thinks ? thinking_opening_ : opening_;
  }

  // All that follows the question. It is empty if the template refuses the message.
  [[nodiscard]] std::string turn(const OrderedJson& message) const;
  // The same from where the generation prompt ends.
  [[nodiscard]] std::string reply(const OrderedJson& message) const;

  [[nodiscard]] const std::string& after_answer() const { return after_answer_; }

  // What the model writes after an answer, and of this text after its last call.
  [[nodiscard]] std::string answer_end() const;
  [[nodiscard]] std::string_view calls_end(std::string_view text) const;

  [[nodiscard]] bool holds_end_token(std::string_view text) const {
    return before_end_token(text, *atoms_, *tokens_).has_value();
  }

 private:
  [[nodiscard]] std::string_view without_turn_end(std::string_view text,
                                                  std::string_view other) const;

  const ChatTemplate* template_;
  const SpecialTokens* tokens_;
  const Atoms* atoms_;
  std::string opening_;
  std::string thinking_opening_;
  std::string after_answer_;
  std::string after_calls_;
};

// The text before and after the first `part` in a text. Without one, all of it is before.
std::string_view up_to(std::string_view text, std::string_view part);
std::string_view after(std::string_view text, std::string_view part);

// A reply less the markers of reasoning and of the answer that it starts with.
std::string_view after_framing(std::string_view reply, const ReplyFormat& format);

}  // namespace nextok::chat
