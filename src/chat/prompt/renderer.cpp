#include "chat/prompt/renderer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chat/prompt/history.h"
#include "chat/prompt/request.h"
#include "chat/prompt/tool_text.h"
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

// Renders a conversation that has been read, and writes out what the template does not show.
struct Rendering {
  [[nodiscard]] std::vector<Span> run(OrderedJson messages, OrderedJson tools) const {
    ToolText tool_text(*calls);
    if (!tools.is_null() && !can.shows_tools) {
      tool_text.describe(std::exchange(tools, nullptr), messages);
    }
    if (!can.shows_calls) {
      tool_text.write_calls(messages);
    }
    if (!can.shows_results || !can.shows_lone_results) {
      tool_text.write_results(messages, can.shows_results);
    }
    fit_turns(messages, can);
    fit_fields(messages, can);
    OrderedJson data = variables;
    // An object that outgrows its storage would copy the messages.
    constexpr std::size_t kOtherVariables = 8;
    data.get_ref<OrderedJson::object_t&>().reserve(data.size() + kOtherVariables);
    data["tools"] = std::move(tools);
    data["messages"] = std::move(messages);
    try {
      std::vector<Span> spans = chat_template->render(data, opens_turn, cancel);
      tool_text.restore(spans);
      return spans;
    } catch (const InputError& error) {
      // A template fails on a conversation that it does not take, such as one that the model opens.
      throw InputError("messages", error.what());
    }
  }

  // Many templates fail on a valid tool, such as one with no description or with a list of types.
  std::vector<Span> run_with_tools(OrderedJson messages, const OrderedJson& tools,
                                   Warnings& warnings) {
    if (!can.shows_tools) {
      return run(std::move(messages), tools);
    }
    std::string cause;
    OrderedJson given = tools;
    do {
      try {
        return run(messages, given);
      } catch (const InputError& error) {
        cause = error.what();
      }
    } while (complete_tools(given));
    can.shows_tools = false;
    warnings.push_back(fmt::format(
        "tools are described in the system message, since the chat template fails on them: {}",
        cause));
    try {
      return run(std::move(messages), tools);
    } catch (const InputError&) {
      throw InputError("messages", cause);
    }
  }

  const ChatTemplate* chat_template;
  Capabilities can;
  const CallFormat* calls;
  OrderedJson variables;
  bool opens_turn;
  const std::atomic<bool>* cancel;
};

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
  explicit State(const RendererOptions& options) : tokens(options.tokens) {
    try {
      if (!options.source) {
        throw InputError("the model has no chat template; give it one, or use a raw prompt");
      }
      if (options.tool_use_source) {
        with_tools.emplace(*options.tool_use_source, tokens);
      }
      plain.emplace(*options.source, tokens);
    } catch (const InputError& cause) {
      error = cause.what();
    }
    const ChatTemplate* first = plain ? &*plain : nullptr;
    const std::string text = options.source.value_or("") + options.tool_use_source.value_or("");
    found = find_format({.plain = first,
                         .with_tools = with_tools ? &*with_tools : first,
                         .text = text,
                         .tokens = options.special_tokens,
                         .stated = options.stated_format});
  }

  // What the template is to be relied on for.
  [[nodiscard]] Capabilities capabilities(const ChatTemplate& chat_template) const {
    Capabilities can = chat_template.can();
    if (found.is_built_in) {
      can.shows_tools = can.shows_calls = can.shows_results = false;
    }
    can.shows_content_beside_calls = can.shows_content_beside_calls || !can.shows_calls;
    return can;
  }

  [[nodiscard]] OrderedJson read_kwargs(const Field& given, const Template& jinja,
                                        IgnoredFields& ignored) const {
    OrderedJson kwargs = OrderedJson::object();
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
  std::optional<ChatTemplate> plain;  // Without one, `error` says why.
  std::optional<ChatTemplate> with_tools;
  std::string error;
  FoundFormat found;
};

PromptRenderer::PromptRenderer(const RendererOptions& options)
    : state_(std::make_shared<State>(options)) {}

const FoundFormat& PromptRenderer::found() const { return state_->found; }

void PromptRenderer::check() const {
  if (!state_->plain) {
    throw InputError(state_->error);
  }
}

Prompt PromptRenderer::render(const OrderedJson& body, const std::atomic<bool>* cancel) const {
  check();
  const State& state = *state_;
  const Field request = Field(body, "").object();
  const Field tools = request.member("tools");
  const bool has_tools = tools.list_size() != 0;
  const ChatTemplate& chat_template =
      has_tools && state.with_tools ? *state.with_tools : state.plain.value();
  const Capabilities can = state.capabilities(chat_template);
  const ReplyFormat& format = state.found.format;
  IgnoredFields ignored;
  Prompt prompt;

  OrderedJson messages = read_messages(request.member("messages"), can, ignored);
  pair_results(messages);
  const Field resume = request.member("continue_final_message");
  const bool resumes = resume.boolean(false);
  const bool opens_turn = request.member("add_generation_prompt").boolean(!resumes);
  if (resumes && opens_turn) {
    resume.fail("contradicts add_generation_prompt");
  }
  if (resumes) {
    mark_end(resume, messages);
  }

  OrderedJson data = state.read_kwargs(request.member(kKwargs), chat_template.jinja(), ignored);
  read_reasoning(request, chat_template.jinja(), !format.reasoning_open.empty(), data,
                 prompt.policy, ignored);
  read_tools(request, prompt.policy);
  if (!prompt.policy.requires_call) {
    show_schema(request, messages, ignored);
  }
  prompt.warnings = ignored.warnings();
  Rendering rendering = {&chat_template,  can,        &format.calls.value(),
                         std::move(data), opens_turn, cancel};
  // Told to call tools that it cannot, a model that knows nothing else of them writes nonsense.
  prompt.spans = has_tools && (can.shows_tools || prompt.policy.may_call())
                     ? rendering.run_with_tools(std::move(messages), tools.value(), prompt.warnings)
                     : rendering.run(std::move(messages), nullptr);
  if (resumes) {
    cut_at_mark(resume, prompt.spans);
  }
  prompt.continues = !opens_turn;
  return prompt;
}

}  // namespace nextok::chat
