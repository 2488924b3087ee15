#include "chat/prompt/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "chat/formats/atoms.h"
#include "chat/formats/writer.h"

namespace nextok::chat {
namespace {

using Messages = OrderedJson::array_t;

const std::string& role_of(const OrderedJson& message) {
  return message["role"].get_ref<const std::string&>();
}

bool has_content(const OrderedJson& message) {
  return message["content"].is_string() &&
         !message["content"].get_ref<const std::string&>().empty();
}

// Each call gets a message of its own, and its result follows it. `next` is the message after.
void add_calls_one_by_one(OrderedJson message, Messages::iterator& next, Messages::iterator end,
                          Messages& out) {
  OrderedJson calls = std::exchange(message["tool_calls"], OrderedJson::array());
  for (OrderedJson& call : calls) {
    const bool is_answered =
        next != end && role_of(*next) == "tool" &&
        (!call.contains("id") || next->value("tool_call_id", "") == call.value("id", ""));
    message["tool_calls"].push_back(std::move(call));
    out.push_back(std::exchange(message, {{"role", "assistant"}, {"content", nullptr}}));
    if (is_answered) {
      out.push_back(std::move(*next++));
    }
  }
}

Messages with_calls_apart(Messages& messages, const Capabilities& can) {
  Messages out;
  for (auto next = messages.begin(); next != messages.end();) {
    OrderedJson message = std::move(*next++);
    const bool has_calls = message.contains("tool_calls");
    if (has_calls && has_content(message) && !can.shows_calls_beside_content) {
      out.push_back({{"role", "assistant"}, {"content", std::exchange(message["content"], "")}});
    }
    if (has_calls && !can.shows_parallel_calls) {
      add_calls_one_by_one(std::move(message), next, messages.end(), out);
    } else {
      out.push_back(std::move(message));
    }
  }
  return out;
}

Messages with_answers_after_calls(Messages& messages) {
  Messages out;
  for (OrderedJson& message : messages) {
    if (role_of(message) == "user" && !out.empty() &&
        (role_of(out.back()) == "tool" || out.back().contains("tool_calls"))) {
      out.push_back(blank_answer());
    }
    out.push_back(std::move(message));
  }
  return out;
}

// Agents send their context and the user's words as messages of their own.
Messages with_repeats_merged(Messages& messages) {
  const auto is_only_text = [](const OrderedJson& message) {
    return message.size() == 2 && (role_of(message) == "user" || role_of(message) == "assistant");
  };
  Messages out;
  for (OrderedJson& message : messages) {
    if (!out.empty() && role_of(out.back()) == role_of(message) && is_only_text(out.back()) &&
        is_only_text(message)) {
      add_paragraph(out.back(), message["content"].get_ref<const std::string&>());
    } else {
      out.push_back(std::move(message));
    }
  }
  return out;
}

bool shows_first_system(const Messages& messages, const Capabilities& can) {
  if (role_of(messages.back()) == "user") {
    return can.shows_system;
  }
  const bool is_alone = std::ranges::all_of(
      messages, [](const OrderedJson& each) { return is_system(role_of(each)); });
  return is_alone ? can.shows_system_alone : can.shows_system && can.shows_system_after_answer;
}

// The first system messages become one. A later one joins the user's message beside it, so that
// the prompt before it stays the same, and stays cached.
Messages with_systems_merged(Messages& messages, const Capabilities& can) {
  const bool shows_first = shows_first_system(messages, can);
  Messages out;
  bool is_leading = true;
  bool is_open = false;  // The last message is the user's, and ends with a system message's text.
  for (OrderedJson& message : messages) {
    is_leading = is_leading && is_system(role_of(message));
    const bool is_shown = shows_first && (is_leading ? out.empty() || can.shows_leading_systems
                                                     : can.shows_later_systems);
    const bool is_merged = is_system(role_of(message)) && !is_shown;
    const bool joins = is_merged ? !out.empty() && role_of(out.back()) != "assistant"
                                 : is_open && role_of(message) == "user";
    if (joins) {
      add_paragraph(out.back(), message["content"].get_ref<const std::string&>());
    } else {
      message["role"] = is_merged ? "user" : role_of(message);
      out.push_back(std::move(message));
    }
    is_open = is_merged && role_of(out.back()) == "user";
  }
  return out;
}

// Gives calls and their results ids of the kind that a template needs.
class IdFitter {
 public:
  explicit IdFitter(CallIds kind) : kind_(kind) {}

  void fit(OrderedJson& message) {
    if (message.contains("tool_calls")) {
      open_.clear();
      unanswered_.clear();
      for (OrderedJson& call : message["tool_calls"]) {
        const std::string given = call.value("id", "");
        call["id"] = open_[given] = unanswered_.emplace_back(id_for(given, call));
      }
    } else if (role_of(message) == "tool") {
      message["tool_call_id"] = id_of_result(message.value("tool_call_id", ""));
    }
  }

 private:
  [[nodiscard]] bool is_valid(const std::string& id) const {
    const auto is_alphanumeric = [](char byte) { return is_word_byte(byte) && byte != '_'; };
    return kind_ == CallIds::nine_characters
               ? id.size() == 9 && std::ranges::all_of(id, is_alphanumeric)
               : !id.empty();
  }

  std::string id_for(const std::string& given, const OrderedJson& call) {
    const std::size_t index = count_++;
    if (kind_ == CallIds::named) {
      return fmt::format("functions.{}:{}", call["function"]["name"].get<std::string>(), index);
    }
    return is_valid(given) ? given : fmt::format("call{:05}", index % 100'000);
  }

  std::string id_of_result(const std::string& given) {
    if (given.empty() && !unanswered_.empty()) {
      std::string id = std::move(unanswered_.front());
      unanswered_.pop_front();
      return id;
    }
    if (const auto found = open_.find(given); found != open_.end()) {
      return found->second;
    }
    return is_valid(given) ? given : "unmatched";
  }

  CallIds kind_;
  std::size_t count_ = 0;
  std::map<std::string, std::string> open_;  // The last calls' new ids, by their old ones.
  std::deque<std::string> unanswered_;
};

void fit_calls(OrderedJson& message, const Capabilities& can) {
  if (!can.takes_reasoning_beside_content && message.contains("reasoning_content") &&
      has_content(message)) {
    message["reasoning_content"].get_ref<std::string&>() +=
        "\n\n" + std::exchange(message["content"], "").get<std::string>();
  }
  if (!has_content(message) && (can.needs_null_content || !can.takes_null_content)) {
    message["content"] = can.needs_null_content ? OrderedJson() : OrderedJson("");
  }
  for (OrderedJson& call : message["tool_calls"]) {
    if (OrderedJson& arguments = call["function"]["arguments"]; can.needs_text_arguments) {
      arguments = json_text(arguments);
    }
  }
}

}  // namespace

void add_paragraph(OrderedJson& message, std::string_view text) {
  if (!has_content(message)) {
    message["content"] = text;
  } else if (!text.empty()) {
    message["content"].get_ref<std::string&>().append("\n\n").append(text);
  }
}

OrderedJson blank_answer() { return {{"role", "assistant"}, {"content", " "}}; }

void fit_turns(OrderedJson& messages, const Capabilities& can) {
  auto& list = messages.get_ref<Messages&>();
  if (!can.shows_calls_beside_content || !can.shows_parallel_calls) {
    list = with_calls_apart(list, can);
  }
  list = with_systems_merged(list, can);
  if (!can.takes_repeated_roles) {
    list = with_repeats_merged(list);
  }
  if (can.needs_answer_after_calls) {
    list = with_answers_after_calls(list);
  }
}

void fit_fields(OrderedJson& messages, const Capabilities& can) {
  IdFitter ids(can.call_ids);
  for (OrderedJson& message : messages) {
    if (can.call_ids != CallIds::optional) {
      ids.fit(message);
    }
    if (message.contains("tool_calls")) {
      fit_calls(message, can);
    }
    if (can.needs_reasoning && role_of(message) == "assistant") {
      message.emplace("reasoning_content", "");
    }
    if (!can.reasoning_key.empty() && message.contains("reasoning_content")) {
      OrderedJson reasoning = message["reasoning_content"];
      message[can.reasoning_key] = std::move(reasoning);
    }
    if (can.needs_parts && message["content"].is_string()) {
      message["content"] = OrderedJson::array({{{"type", "text"}, {"text", message["content"]}}});
    }
  }
}

}  // namespace nextok::chat
