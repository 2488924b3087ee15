#include "chat/prompt/renderer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/formats/scanners.h"
#include "chat/prompt/request.h"
#include "chat/reply/answer.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMaxKwargs = 256;
constexpr auto kOwnVariables =
    std::to_array<std::string_view>({"messages", "tools", "add_generation_prompt"});
// A request may not set these. It may set other special tokens, which then count as plain text.
constexpr auto kFixedTokens =
    std::to_array<std::string_view>({"bos_token", "eos_token", "pad_token"});

// For continue_final_message, this is appended to the last message, and the prompt is cut there.
constexpr std::string_view kCutMark = "NEXTOK_CONTINUES_HERE ";

void check_kwargs(const Field& kwargs, const OrderedJson& tokens) {
  if (kwargs.object().value().size() > kMaxKwargs) {
    kwargs.refuse(fmt::format("an object of at most {} keys", kMaxKwargs));
  }
  for (const auto& entry : kwargs.value().items()) {
    if (std::ranges::count(kOwnVariables, entry.key()) != 0 ||
        (tokens.contains(entry.key()) && std::ranges::count(kFixedTokens, entry.key()) != 0)) {
      kwargs.fail(fmt::format("cannot set {}, which the template is given already", entry.key()));
    }
  }
}

void mark_end(const Field& resume, OrderedJson& messages) {
  OrderedJson& last = messages.back();
  if (last["role"] != "assistant" || last.contains("tool_calls")) {
    resume.fail("needs a last message from the assistant, with no tool calls");
  }
  last["content"].get_ref<std::string&>() += kCutMark;
}

// The mark ends in a space. A template that trims that would have trimmed the message too.
void cut_at_mark(const Field& resume, std::vector<Span>& spans) {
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
  resume.fail("needs the last message, and the chat template drops it");
}

void split_into_parts(OrderedJson& messages) {
  for (OrderedJson& message : messages) {
    message["content"] = OrderedJson::array({{{"type", "text"}, {"text", message["content"]}}});
  }
}

constexpr const char* kKwargs = "chat_template_kwargs";

}  // namespace

void add_defaults(const OrderedJson& defaults, OrderedJson& request) {
  // The defaults are added at the end, so that none is tested against another default.
  OrderedJson kept = OrderedJson::object();
  const Field own(request, "");
  for (const auto& entry : defaults.items()) {
    if (!own.member(entry.key()).given() &&
        !contradicts_reasoning(own, entry.key(), entry.value())) {
      kept[entry.key()] = entry.value();
    }
  }
  if (const auto kwargs = defaults.find(kKwargs); kwargs != defaults.end() && kwargs->is_object()) {
    kept[kKwargs] = merged_kwargs(*kwargs, own);
  }
  request.update(kept);
}

struct PromptRenderer::State {
  explicit State(const RendererOptions& options)
      : tokens(options.tokens), plain(options.source, tokens), markers(options.markers) {
    if (options.tool_use_source) {
      with_tools.emplace(*options.tool_use_source, tokens);
    }
  }

  [[nodiscard]] OrderedJson read_kwargs(const Field& given, const Template& jinja,
                                        IgnoredFields& ignored) const {
    OrderedJson kwargs = OrderedJson::object();
    // The tools and messages join these. An object that outgrows its storage would copy them.
    constexpr std::size_t kOtherVariables = 8;
    kwargs.get_ref<OrderedJson::object_t&>().reserve(std::min(given.value().size(), kMaxKwargs) +
                                                     kOtherVariables);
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
  ChatTemplate plain;
  std::optional<ChatTemplate> with_tools;
  RegionMarkers markers;
};

PromptRenderer::PromptRenderer(const RendererOptions& options)
    : state_(std::make_shared<State>(options)) {}

Prompt PromptRenderer::render(const OrderedJson& body, const std::atomic<bool>* cancel) const {
  const State& state = *state_;
  const Field request = Field(body, "").object();
  const Field tools = request.member("tools");
  const ChatTemplate& chat_template =
      tools.list_size() != 0 && state.with_tools ? *state.with_tools : state.plain;
  IgnoredFields ignored;
  Prompt prompt = {.format = {.markers = state.markers}};

  OrderedJson messages = read_messages(request.member("messages"), chat_template, ignored);
  const Field resume = request.member("continue_final_message");
  const bool resumes = resume.boolean(false);
  const bool opens_turn = request.member("add_generation_prompt").boolean(!resumes);
  if (resumes && opens_turn) {
    resume.fail("contradicts add_generation_prompt");
  }
  if (resumes) {
    mark_end(resume, messages);
  }

  OrderedJson data =
      state.read_kwargs(request.member("chat_template_kwargs"), chat_template.jinja, ignored);
  read_reasoning(request, chat_template.jinja, data, prompt.format, ignored);
  data["tools"] =
      read_tools(request, chat_template, prompt.format, ignored) ? tools.value() : nullptr;
  if (prompt.format.tool_choice != ToolChoice::required) {
    show_schema(request, messages, ignored);
  }
  if (chat_template.needs_parts) {
    split_into_parts(messages);
  }
  data["messages"] = std::move(messages);
  data.emplace("documents", nullptr);  // As transformers does.
  OrderedJson trusted = state.tokens;
  for (const auto& entry : state.tokens.items()) {
    if (data.contains(entry.key())) {
      trusted.erase(entry.key());
    }
  }
  trusted["add_generation_prompt"] = opens_turn;

  try {
    prompt.spans = chat_template.jinja.render(trusted, data, cancel);
  } catch (const InputError& error) {
    // A template fails on a conversation that it does not take, such as two user turns in a row.
    throw InputError("messages", error.what());
  }
  if (resumes) {
    cut_at_mark(resume, prompt.spans);
  }
  prompt.continues = !opens_turn;
  prompt.warnings = ignored.warnings();
  return prompt;
}

}  // namespace nextok::chat
