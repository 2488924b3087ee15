#pragma once

#include <atomic>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::chat {

namespace jinja {
struct Program;
}

using OrderedJson = nlohmann::ordered_json;

struct Span {
  std::string text;
  bool is_data = false;  // It came from a variable that the template's author did not write.

  bool operator==(const Span&) const = default;
};

// A Jinja chat template, rendered as transformers does. Immutable and cheap to copy; threads may
// share one.
class Template {
 public:
  // Throws InputError, naming the line and the construct.
  explicit Template(std::string_view source);

  // Each argument is an object of variables, or null for none; a name in both is an error. Every
  // string in `data`, keys too, is data, except the `role` of each element of `messages`. Strings
  // in `trusted` and the template's own literals are not. Spans are not empty, and their marks
  // alternate. Throws InputError, which for raise_exception() holds the template's message, and
  // Cancelled soon after `cancel` is set.
  [[nodiscard]] std::vector<Span> render(const OrderedJson& trusted, const OrderedJson& data,
                                         const std::atomic<bool>* cancel = nullptr) const;

  // The same within limits that suit a few short messages.
  [[nodiscard]] std::vector<Span> render_sample(const OrderedJson& trusted,
                                                const OrderedJson& data) const;

  // Whether the source refers to a variable of this name anywhere.
  [[nodiscard]] bool reads(std::string_view variable) const;

 private:
  std::shared_ptr<const jinja::Program> program_;
};

}  // namespace nextok::chat
