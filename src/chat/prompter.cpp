#include "chat/prompter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "chat/dialect.h"
#include "chat/fields.h"
#include "chat/messages.h"
#include "chat/tools.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMostKwargs = 256;
constexpr auto kOwnVariables =
    std::to_array<std::string_view>({"messages", "tools", "add_generation_prompt"});
// A request may replace the model's other special tokens, with text.
constexpr auto kFixedTokens =
    std::to_array<std::string_view>({"bos_token", "eos_token", "pad_token"});
constexpr auto kEfforts =
    std::to_array<std::string_view>({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
constexpr std::array kThinkingSwitches = {"enable_thinking", "thinking"};

// Follows the final message through the template, to show where the prompt is to end.
constexpr std::string_view kCutMark = "NEXTOK_CONTINUES_HERE ";

void check_kwargs(const Field& kwargs, const OrderedJson& tokens) {
  if (kwargs.object().value().size() > kMostKwargs) {
    kwargs.refuse(fmt::format("an object of at most {} keys", kMostKwargs));
  }
  for (const auto& entry : kwargs.value().items()) {
    if (std::ranges::count(kOwnVariables, entry.key()) != 0 ||
        (tokens.contains(entry.key()) && std::ranges::count(kFixedTokens, entry.key()) != 0)) {
      throw InputError(fmt::format("{} cannot set {}, which the template is given already",
                                   kwargs.name(), entry.key()));
    }
  }
}

// Gives the template the variables that stand for an effort, and returns whether it has any.
bool set_effort(const Field& effort, const Field& kwargs, const Template& jinja,
                OrderedJson& data) {
  const auto set = [&](const char* name, const OrderedJson& value) {
    if (!jinja.reads(name)) {
      return false;
    }
    if (const Field own = kwargs.member(name); own.given() && own.value() != value) {
      throw InputError(fmt::format("reasoning_effort {} contradicts {} {}", effort.string(),
                                   own.name(), json::excerpt(own.value())));
    }
    data[name] = value;
    return true;
  };
  // Templates that have a switch may refuse "none" as an effort.
  return (effort.string() == "none" &&
          std::ranges::any_of(kThinkingSwitches, [&](auto name) { return set(name, false); })) ||
         set("reasoning_effort", effort.value());
}

void read_reasoning(const Field& request, const Template& jinja, OrderedJson& data,
                    ReplyFormat& format, Ignored& ignored) {
  const Field budget = request.member("reasoning_budget");
  const Field effort = request.member("reasoning_effort");
  if (budget.given() && budget.value() != -1) {
    if (!budget.value().is_number_integer() || budget.value() < 0) {
      budget.refuse("a whole number of tokens, or -1 for no limit");
    }
    format.reasoning_budget = budget.value().get<std::size_t>();
    if (format.markers.reasoning_open.empty()) {
      ignored.add(budget, "the model has no known markers for reasoning");
    }
  }
  if (!effort.given()) {
    return;
  }
  if (std::ranges::count(kEfforts, effort.string()) == 0) {
    effort.refuse(fmt::format("one of {}", fmt::join(kEfforts, ", ")));
  }
  const bool is_read = set_effort(effort, request.member("chat_template_kwargs"), jinja, data);
  if (effort.string() == "none") {
    if (std::exchange(format.reasoning_budget, 0).value_or(0) != 0) {
      ignored.add(budget, "reasoning_effort is none");
    }
  } else if (!is_read) {
    ignored.add(effort, "the chat template has no levels of effort");
  }
}

bool goes_against(const Field& request, std::string_view key, const OrderedJson& fallback) {
  if (key == "reasoning_budget") {
    return request.member("reasoning_effort").value() == "none";
  }
  if (key != "reasoning_effort") {
    return false;
  }
  const auto differs = [](const Field& own, const OrderedJson& value) {
    return own.given() && own.value() != value;
  };
  const Field kwargs = request.member("chat_template_kwargs");
  const auto turns_on = [&](const char* name) { return differs(kwargs.member(name), false); };
  return differs(kwargs.member(key), fallback) ||
         (fallback == "none" && (std::ranges::any_of(kThinkingSwitches, turns_on) ||
                                 differs(request.member("reasoning_budget"), 0)));
}

void mark_end(OrderedJson& messages) {
  OrderedJson& last = messages.back();
  if (last["role"] != "assistant" || last.contains("tool_calls")) {
    throw InputError(
        "continue_final_message needs a last message from the assistant, with no tool calls");
  }
  last["content"].get_ref<std::string&>() += kCutMark;
}

// The mark ends in a space. A template that trims that would have trimmed the message too.
void cut_at_mark(std::vector<Span>& spans) {
  for (; !spans.empty(); spans.pop_back()) {
    std::string& text = spans.back().text;
    if (const std::size_t at = text.rfind(kCutMark.substr(0, kCutMark.size() - 1));
        at != std::string::npos) {
      const bool trims = !std::string_view(text).substr(at).starts_with(kCutMark);
      text.resize(at);
      while (trims && !text.empty() && is_space(text.back())) {
        text.pop_back();
      }
      return;
    }
  }
  throw InputError("continue_final_message needs the last message, and the chat template drops it");
}

void split_into_parts(OrderedJson& messages) {
  for (OrderedJson& message : messages) {
    message["content"] = OrderedJson::array({{{"type", "text"}, {"text", message["content"]}}});
  }
}

}  // namespace

void add_defaults(const OrderedJson& defaults, OrderedJson& request) {
  // Each is judged by the request's own fields, and not by another default.
  OrderedJson kept = OrderedJson::object();
  const Field own(request, "");
  for (const auto& entry : defaults.items()) {
    if (!own.member(entry.key()).given() && !goes_against(own, entry.key(), entry.value())) {
      kept[entry.key()] = entry.value();
    }
  }
  request.update(kept);
}

struct Prompter::State {
  explicit State(const PrompterOptions& options)
      : tokens(options.tokens), plain(options.source, tokens), markers(options.markers) {
    if (options.tool_use_source) {
      with_tools.emplace(*options.tool_use_source, tokens);
    }
    try {
      default_kwargs = json::parse_ordered(options.default_kwargs);
    } catch (const InputError& error) {
      throw InputError(fmt::format("chat_template_kwargs: {}", error.what()));
    }
    check_kwargs({default_kwargs, "chat_template_kwargs"}, tokens);
  }

  [[nodiscard]] OrderedJson read_kwargs(const Field& given, const Template& jinja,
                                        Ignored& ignored) const {
    OrderedJson kwargs = default_kwargs;
    if (given.given()) {
      check_kwargs(given, tokens);
      kwargs.update(given.value());
    }
    for (const auto& entry : kwargs.items()) {
      if (!jinja.reads(entry.key())) {
        ignored.add({entry.value(), "a key of chat_template_kwargs"},
                    "the chat template does not read " + json::excerpt(entry.key()));
      }
    }
    return kwargs;
  }

  OrderedJson tokens;
  OrderedJson default_kwargs;
  Dialect plain;
  std::optional<Dialect> with_tools;
  RegionMarkers markers;
};

Prompter::Prompter(const PrompterOptions& options) : state_(std::make_shared<State>(options)) {}

Prompt Prompter::render(const OrderedJson& body, const std::atomic<bool>* cancel) const {
  const State& state = *state_;
  const Field request(Field(body, "the request").object().value(), "");
  const Field tools = request.member("tools");
  const Dialect& dialect =
      tools.list_size() != 0 && state.with_tools ? *state.with_tools : state.plain;
  Ignored ignored;
  Prompt prompt = {.format = {.markers = state.markers}};

  OrderedJson messages = read_messages(request.member("messages"), dialect, ignored);
  const bool resumes = request.member("continue_final_message").boolean(false);
  const bool opens_turn = request.member("add_generation_prompt").boolean(!resumes);
  if (resumes && opens_turn) {
    throw InputError("continue_final_message contradicts add_generation_prompt");
  }
  if (resumes) {
    mark_end(messages);
  }
  if (dialect.needs_parts) {
    split_into_parts(messages);
  }

  OrderedJson data =
      state.read_kwargs(request.member("chat_template_kwargs"), dialect.jinja, ignored);
  read_reasoning(request, dialect.jinja, data, prompt.format, ignored);
  data["tools"] = read_tools(request, dialect, prompt.format, ignored) ? tools.value() : nullptr;
  data["messages"] = std::move(messages);
  data.emplace("documents", nullptr);  // As transformers does.
  OrderedJson trusted = state.tokens;
  for (const auto& entry : state.tokens.items()) {
    if (data.contains(entry.key())) {
      trusted.erase(entry.key());
    }
  }
  trusted["add_generation_prompt"] = opens_turn;

  prompt.spans = dialect.jinja.render(trusted, data, cancel);
  if (resumes) {
    cut_at_mark(prompt.spans);
  }
  prompt.continues = !opens_turn;
  prompt.warnings = ignored.warnings();
  return prompt;
}

}  // namespace nextok::chat
