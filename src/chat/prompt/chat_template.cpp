#include "chat/prompt/chat_template.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "chat/prompt/history.h"
#include "chat/prompt/probes.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

using Text = ChatTemplate::Text;
using probe::answer, probe::calls, probe::message, probe::question, probe::with;

constexpr std::string_view kMark = "PROBE_MARK";
constexpr std::string_view kOtherMark = "PROBE_OTHER";

Text after_question(const Text& text) {
  if (!shows(text, probe::kQuestion)) {
    return std::nullopt;
  }
  return text->substr(text->rfind(probe::kQuestion) + probe::kQuestion.size());
}

OrderedJson calls_with_id(const OrderedJson& id) {
  OrderedJson made = calls();
  made["tool_calls"][0]["id"] = id;
  if (id.is_null()) {
    made["tool_calls"][0].erase("id");
  }
  return made;
}

}  // namespace

std::string text_of(std::span<const Span> spans) {
  std::string text;
  for (const Span& span : spans) {
    text += span.text;
  }
  return text;
}

ChatTemplate::ChatTemplate(std::string_view source, OrderedJson tokens)
    : jinja_(source),
      tokens_(std::move(tokens)),
      can_{.knows_developer = source.find("'developer'") != std::string_view::npos ||
                              source.find("\"developer\"") != std::string_view::npos} {
  probe_roles();
  probe_call_fields();
  probe_calls();
  probe_reasoning();
}

// Returns the variables that are not data.
OrderedJson ChatTemplate::complete(OrderedJson& data, bool opens_turn) const {
  data.emplace("documents", nullptr);  // As transformers does.
  if (can_.needs_tools && data["tools"].is_null()) {
    data["tools"] = OrderedJson::array();
  }
  // FireFunction's template takes these two as text.
  if (jinja_.reads("functions") && jinja_.reads("datetime")) {
    const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
    data.emplace("functions", data["tools"].is_null() ? "[]" : data["tools"].dump(2));
    data.emplace("datetime", fmt::format("{:%b %d %Y}", today));
  }
  OrderedJson trusted = {{"add_generation_prompt", opens_turn}};
  for (const auto& entry : tokens_.items()) {
    if (!data.contains(entry.key())) {
      trusted[entry.key()] = entry.value();
    }
  }
  return trusted;
}

std::vector<Span> ChatTemplate::render(OrderedJson& data, bool opens_turn,
                                       const std::atomic<bool>* cancel) const {
  const OrderedJson trusted = complete(data, opens_turn);
  return jinja_.render(trusted, data, cancel);
}

Text ChatTemplate::probe(std::initializer_list<OrderedJson> messages, ProbeOptions options) const {
  OrderedJson data = {{"messages", OrderedJson::array_t(messages)},
                      {"tools", options.has_tools ? probe::tools() : OrderedJson()},
                      {"enable_thinking", options.thinks},
                      {"thinking", options.thinks}};
  fit_fields(data["messages"], can_);
  try {
    const OrderedJson trusted = complete(data, options.opens_turn);
    return text_of(jinja_.render_sample(trusted, data));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Text ChatTemplate::probe_turn(const OrderedJson& message) const {
  return after_question(probe({question(), message}, {.has_tools = can_.shows_tools}));
}

Text ChatTemplate::probe_opening(bool thinks) const {
  return after_question(
      probe({question()}, {.has_tools = can_.shows_tools, .opens_turn = true, .thinks = thinks}));
}

void ChatTemplate::probe_roles() {
  const auto plain = [this](std::initializer_list<OrderedJson> messages) {
    return probe(messages, {.has_tools = false});
  };
  const auto shows_question = [&] { return shows(plain({question()}), probe::kQuestion); };
  for (bool* need : {&can_.needs_parts, &can_.needs_tools}) {
    if (!shows_question()) {
      *need = true;
      *need = shows_question();
    }
  }
  if (!shows_question()) {
    return;  // It is for other input. A user is better served by its own errors.
  }
  can_.needs_reasoning = !plain({question(), answer()}) &&
                         plain({question(), with(answer(), "reasoning_content", "")});
  can_.takes_repeated_roles = plain({question(), question()}).has_value();
  const Text named = plain({with(question(), "name", kMark)});
  can_.drops_names = named && !shows(named, kMark);
  can_.knows_developer =
      can_.knows_developer && shows(plain({message("developer", kMark), question()}), kMark);
  const OrderedJson first = message("system", kMark);
  const OrderedJson second = message(can_.knows_developer ? "developer" : "system", kOtherMark);
  const auto shows_both = [](const Text& text) {
    return shows(text, kMark) && shows(text, kOtherMark);
  };
  can_.shows_system = shows(plain({first, question()}), kMark);
  can_.shows_system_alone = shows(plain({first}), kMark);
  can_.shows_system_after_answer = shows(plain({first, question(), answer()}), kMark);
  can_.shows_leading_systems = shows_both(plain({first, second, question()}));
  can_.shows_later_systems = shows_both(plain({first, question(), answer(), second, question()})) &&
                             shows(plain({question(), answer(), first, question()}), kMark);
  can_.shows_tools = jinja_.reads("tools") || jinja_.reads("functions");
  can_.shows_tools = can_.shows_tools && shows(probe({question()}), probe::kTool);
}

// Finds the form in which it takes a call.
void ChatTemplate::probe_call_fields() {
  const std::string as_dict = fmt::format("{{'{}': ", probe::kKey);
  const std::string as_json = fmt::format(R"({{"{}": )", probe::kKey);
  for (const bool is_null : {false, true}) {
    can_.needs_null_content = is_null;
    can_.needs_text_arguments = true;
    const bool shows_text = shows(probe_turn(calls()), as_json);
    can_.needs_text_arguments = false;
    const Text of_object = probe_turn(calls());
    can_.needs_text_arguments =
        shows_text && (!shows(of_object, probe::kValue) || shows(of_object, as_dict));
    can_.shows_calls = can_.needs_text_arguments || shows(of_object, probe::kValue);
    if (can_.shows_calls) {
      break;
    }
    can_.needs_null_content = false;
  }
  if (!can_.shows_calls) {
    return;
  }
  if (const Text call = probe_turn(calls());
      !shows(call, probe::kTool) && shows(call, probe::id(0))) {
    can_.call_ids = CallIds::named;
  } else if (!probe_turn(calls_with_id("call_of_another_length"))) {
    can_.call_ids = CallIds::nine_characters;
  } else if (!probe({question(), calls_with_id(nullptr), message("tool", kMark), answer()}) &&
             probe({question(), calls(), with(message("tool", kMark), "tool_call_id", probe::id(0)),
                    answer()})) {
    can_.call_ids = CallIds::needed;
  }
}

void ChatTemplate::probe_calls() {
  const OrderedJson result = with(message("tool", kMark), "tool_call_id", probe::id(0));
  can_.shows_results =
      shows(probe({question(), calls(), result}, {.has_tools = can_.shows_tools}), kMark);
  can_.shows_lone_results = shows(probe_turn(result), kMark);
  if (!can_.shows_calls) {
    return;
  }
  can_.needs_answer_after_calls = !probe({question(), calls(), result, question()}) &&
                                  probe({question(), calls(), result, blank_answer(), question()});
  // Some templates treat the last message apart.
  const OrderedJson with_null = with(calls(), "content", nullptr);
  const Text earlier = after_question(probe({question(), with_null, result, answer()}));
  can_.takes_null_content = shows(probe_turn(with_null), probe::kValue) &&
                            !shows(earlier, "None") &&
                            (earlier || !probe({question(), calls(), result, answer()}));
  const Text beside = probe_turn(with(calls(), "content", kMark));
  can_.shows_calls_beside_content = shows(beside, probe::kValue);
  can_.shows_content_beside_calls = shows(beside, kMark);
  can_.shows_parallel_calls =
      shows(probe_turn(calls({probe::arguments(), probe::arguments(kMark)})), kMark);
}

void ChatTemplate::probe_reasoning() {
  const auto reasons = [](OrderedJson message) {
    return with(std::move(message), "reasoning_content", probe::kReasoning);
  };
  for (const char* key : {"reasoning_content", "reasoning", "thinking", "tool_plan"}) {
    can_.reasoning_key = key;
    if (shows(probe_turn(reasons(answer())), probe::kReasoning) ||
        shows(probe_turn(reasons(calls())), probe::kReasoning)) {
      can_.takes_reasoning_beside_content =
          !can_.shows_calls || probe_turn(reasons(with(calls(), "content", kMark))).has_value();
      return;
    }
  }
  can_.reasoning_key.clear();
}

}  // namespace nextok::chat
