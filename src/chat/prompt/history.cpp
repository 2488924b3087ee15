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

OrderedJson with_one_call(OrderedJson call) {
  return {{"role", "assistant"},
          {"content", nullptr},
          {"tool_calls", OrderedJson::array({std::move(call)})}};
}

// Each call gets a message of its own, and its result follows it.
void add_calls_one_by_one(OrderedJson message, std::span<OrderedJson> results, Messages& out) {
  std::multimap<OrderedJson, OrderedJson*> by_id;
  for (OrderedJson& result : results) {
    by_id.emplace(result.value("tool_call_id", OrderedJson()), &result);
  }
  OrderedJson calls = std::exchange(message["tool_calls"], OrderedJson::array());
  for (OrderedJson& call : calls) {
    const OrderedJson id = call.value("id", OrderedJson());
    if (message.is_null()) {
      out.push_back(with_one_call(std::move(call)));
    } else {
      message["tool_calls"].push_back(std::move(call));
      out.push_back(std::exchange(message, nullptr));
    }
    if (const auto result = by_id.lower_bound(id); result != by_id.end() && result->first == id) {
      out.push_back(std::exchange(*result->second, nullptr));
      by_id.erase(result);
    }
  }
  for (OrderedJson& result : results) {
    if (!result.is_null()) {
      out.push_back(std::move(result));
    }
  }
}

Messages with_calls_apart(Messages& messages, const Capabilities& can) {
  Messages out;
  for (auto next = messages.begin(); next != messages.end();) {
    OrderedJson message = std::move(*next++);
    if (message.contains("tool_calls") && has_content(message) && !can.shows_calls_beside_content) {
      out.push_back({{"role", "assistant"}, {"content", std::exchange(message["content"], "")}});
    }
    if (can.shows_parallel_calls || message.value("tool_calls", OrderedJson()).size() < 2) {
      out.push_back(std::move(message));
      continue;
    }
    const auto end = std::find_if(next, messages.end(),
                                  [](const OrderedJson& each) { return role_of(each) != "tool"; });
    add_calls_one_by_one(std::move(message), {std::exchange(next, end), end}, out);
  }
  return out;
}

// The first system messages become one. A later one joins the user's message beside it, so that
// the prompt before it stays the same, and stays cached.
Messages with_systems_merged(Messages& messages, const Capabilities& can) {
  Messages out;
  bool is_open = false;  // The last message is made of system messages.
  for (OrderedJson& message : messages) {
    const bool is_instruction = is_system(role_of(message));
    const std::string last_role = out.empty() ? "" : role_of(out.back());
    const bool joins = is_instruction
                           ? !last_role.empty() && last_role != "assistant"
                           : is_open && last_role == "user" && role_of(message) == "user";
    if (joins) {
      add_paragraph(out.back(), message["content"].get_ref<const std::string&>());
    } else {
      if (is_instruction && (!out.empty() || !can.shows_system)) {
        message["role"] = "user";
      }
      out.push_back(std::move(message));
    }
    is_open = is_instruction;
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

void fit_turns(OrderedJson& messages, const Capabilities& can) {
  auto& list = messages.get_ref<Messages&>();
  if (!can.shows_calls_beside_content || !can.shows_parallel_calls) {
    list = with_calls_apart(list, can);
  }
  if (!can.shows_system || !can.shows_many_systems) {
    list = with_systems_merged(list, can);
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
