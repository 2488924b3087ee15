#include "nextok/engine/prepare.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/check_settings.h"
#include "engine/autocomplete/typed_prompt.h"
#include "engine/chat/turn.h"
#include "engine/model.h"
#include "engine/prompt/prompt.h"
#include "engine/reply/layout.h"
#include "engine/request/defaults.h"
#include "engine/request/limits.h"

namespace nextok {
namespace engine {
namespace {

using json::OrderedJson;

bool is_messages(const Prompt& prompt) {
  return std::holds_alternative<std::vector<ChatMessage>>(prompt) ||
         std::holds_alternative<JsonValue>(prompt);
}

bool is_raw_text(const Prompt& prompt) { return std::holds_alternative<RawPrompt>(prompt); }

// Refuses what the request gives, and its kind of prompt has no use for.
void check_fits_prompts(const GenerateRequest& request) {
  const auto& [prompts, options, suffix, choices, cancel] = request;
  if (prompts.empty()) {
    throw InputError("prompt", "the request has no prompt");
  }
  if (prompts.size() > 1 && std::ranges::any_of(prompts, is_messages)) {
    throw InputError("messages", "messages must be the only prompt of a request");
  }
  if (suffix && !std::ranges::all_of(prompts, is_raw_text)) {
    throw InputError("prompt", "prompt must be text when there is a suffix");
  }
  if (suffix && options.get(&RequestOptions::keep_start) != 0) {
    throw SettingError("keep_start", "keep_start cannot go with a suffix");
  }
  for_each_option_of<ChatOptions>([&](const auto& setting, auto /*field*/) {
    if (request.options.is_given(setting.name) && !is_messages(request.prompts.front())) {
      throw SettingError(
          setting.name,
          fmt::format("{} needs the chat template, and the prompt is raw", setting.name));
    }
  });
}

// The steps of prepare(), in the order of run().
class Preparation {
 public:
  Preparation(const ModelData& model, GenerateRequest request, const RequestPolicy& policy)
      : model_(model), given_(std::move(request)), options_(given_.options), policy_(policy) {}

  PreparedRequest run() {
    check_fits_prompts(given_);
    OrderedJson fields = take_fields(options_, policy_.defaults);
    check_lists(options_, policy_.limits);
    made_.warnings = apply_defaults(model_, options_, policy_.defaults);
    warn_of_idle_options(fields);
    turn_stops_off(fields);
    add_prompts(std::move(fields));
    fill_request();
    fit_to_context();
    finish_layout();
    return std::move(made_);
  }

 private:
  void warn_of_idle_options(const OrderedJson& fields) {
    const auto& own = options_.part<RequestOptions>();
    if (options_.source("parse_special") == Source::request && own.parse_special &&
        (given_.suffix || std::ranges::none_of(given_.prompts, is_raw_text))) {
      warn("parse_special has no effect: it needs a raw text with no suffix");
    }
    if (options_.source("allow_unenforced") == Source::request && own.allow_unenforced &&
        !chat::json_field(fields)) {
      warn("allow_unenforced has no effect: the answer has no schema");
    }
    if (options_.source("show_schema") == Source::request && !chat::json_field(fields) &&
        options_.get(&ChatOptions::show_schema)) {
      warn("show_schema has no effect: the answer has no schema");
    }
    if (options_.source("open_objects") == Source::request && own.open_objects &&
        !chat::json_field(fields) && !fields.contains("tools")) {
      warn("open_objects has no effect: the request has no schema");
    }
  }

  // A stop inside JSON would leave an answer that does not parse.
  void turn_stops_off(const OrderedJson& fields) {
    const std::optional<std::string> asks_for_json = chat::json_field(fields);
    const auto turn_off = [&]<class Value>(std::string_view name, Value DecodeSettings::* field) {
      if (asks_for_json && options_.get(field) != Value()) {
        options_.set(field, Value(), options_.source(name));
        warn(fmt::format("{} has no effect: under {}, a reply ends with its JSON", name,
                         *asks_for_json));
      }
    };
    turn_off("stop", &DecodeSettings::stop);
    turn_off("stop_token_ids", &DecodeSettings::stop_token_ids);
    turn_off("stop_at_line_break", &DecodeSettings::stop_at_line_break);
    turn_off("stop_at_sentence_end", &DecodeSettings::stop_at_sentence_end);
    turn_off("max_words", &DecodeSettings::max_words);
  }

  void add_prompts(OrderedJson fields) try {
    if (is_messages(given_.prompts.front())) {
      add_chat_prompt(std::move(fields));
      return;
    }
    made_.request.constraints = model_.constraints().for_raw_prompt(fields, made_.warnings);
    std::ranges::for_each(given_.prompts, [this](Prompt& prompt) { add_raw_prompt(prompt); });
  } catch (const ContextExceeded& error) {
    if (!keeps_end() || !has_too_much_to_cut()) {
      throw;
    }
    throw ContextExceeded("keep_end", fmt::format("{}; keep_end cuts at most {} bytes of text",
                                                  error.what(), policy_.limits.keep_end_bytes));
  }

  void add_chat_prompt(OrderedJson fields) {
    Prompt& prompt = given_.prompts.front();
    auto* tree = std::get_if<JsonValue>(&prompt);
    fields["messages"] = tree != nullptr
                             ? json::to_tree(std::move(*tree))
                             : messages_json(std::get<std::vector<ChatMessage>>(prompt));
    add_system_message(options_, fields["messages"]);
    try {
      add_turn(fields);
    } catch (const ContextExceeded&) {
      if (options_.is_given("show_schema") || !chat::json_field(fields)) {
        throw;
      }
      text_bytes_ = 0;
      fields["show_schema"] = false;
      add_turn(fields);
      warn("the schema is not shown to the model: the context has no room for it");
    }
  }

  void add_turn(const OrderedJson& fields) {
    ChatTurn turn =
        render_turn(model_, fields, [this](std::size_t bytes) { return limits_for(bytes); });
    // Otherwise the reply would fail once a call had begun.
    if (options_.get(&DecodeSettings::single_line) && turn.format->policy().may_call() &&
        turn.format->format().calls_need_line_breaks()) {
      throw SettingError("single_line",
                         "single_line cannot go with tools, since this model's calls have line "
                         "breaks, unless tool_choice is none");
    }
    made_.request = std::move(turn.request);
    layout_.format = std::move(turn.format);
    add_prompt({std::move(made_.request.prompt), std::move(turn.warnings)});
  }

  void add_raw_prompt(Prompt& prompt) {
    if (auto* tokens = std::get_if<std::vector<Token>>(&prompt)) {
      for (const Token token : *tokens) {
        base::check_token(token, model_.vocabulary().size(), "prompt", "the prompt's token");
      }
      add_prompt({std::move(*tokens)});
      return;
    }
    const std::string text = std::move(std::get<RawPrompt>(prompt).text);
    if (given_.suffix) {
      const CompleteOptions typed = {.suffix = given_.suffix,
                                     .keep_end = keeps_end(),
                                     .settings = options_.part<DecodeSettings>(),
                                     .cancel = given_.cancel};
      TypedPrompt made = typed_prompt(model_.tokenizer(), text, typed, max_context());
      add_prompt({std::move(made.tokens), std::move(made.warnings)});
      return;
    }
    add_prompt(raw_prompt(model_, text, options_.get(&RequestOptions::parse_special),
                          limits_for(text.size())));
  }

  // Tokenizing stops early on a text that is sure to be refused. keep_end needs all of the tokens.
  PromptLimits limits_for(std::size_t bytes) {
    text_bytes_ += bytes;
    const bool is_cut_later = keeps_end() && !has_too_much_to_cut();
    return {.context = is_cut_later ? 0 : max_context(), .cancel = given_.cancel};
  }

  // Each is checked before the next is tokenized.
  void add_prompt(Tokenized prompt) {
    if (!keeps_end()) {
      reply_room(prompt.tokens.size(), max_context());
    }
    std::ranges::move(prompt.warnings, std::back_inserter(made_.warnings));
    made_.prompts.push_back(std::move(prompt.tokens));
    check_prompts(made_.prompts, given_.choices, policy_.limits);
  }

  void fill_request() {
    Request& request = made_.request;
    const auto& own = options_.part<RequestOptions>();
    request.prompt = made_.prompts.front();
    request.sampling = options_.part<SamplingSettings>();
    request.settings = options_.part<DecodeSettings>();
    request.cancel = given_.cancel;
    request.keep_end = own.keep_end && !given_.suffix;  // typed_prompt() has seen to that.
    request.keep_start = request.keep_end ? own.keep_start : 0;
    request.cache_scope = own.cache_scope;
    request.cache_prompt = own.cache_prompt;
    made_.choices = given_.choices;
    made_.settings = loop_settings(options_);
    if (given_.choices > 1 && !uses_seed(*request.sampling)) {
      warn(fmt::format("n {0} gives one reply {0} times at temperature 0", given_.choices));
    }
  }

  void fit_to_context() {
    DecodeSettings& settings = made_.request.settings;
    const std::size_t longest =
        std::ranges::max(made_.prompts | std::views::transform(std::ranges::size));
    const std::size_t context = made_.context =
        policy_.context != 0 ? policy_.context
                             : default_context(max_context(), longest, settings.max_tokens);
    std::size_t max_room = 0;
    for (const std::vector<Token>& prompt : made_.prompts) {
      // How much keep_end frees is up to the engine.
      const std::size_t room = keeps_end() ? context : reply_room(prompt.size(), context);
      max_room = std::max(max_room, room);
      if (options_.is_given("max_tokens") && std::cmp_greater(settings.max_tokens, room) &&
          !keeps_end()) {
        warn(fmt::format("max_tokens {} is cut to {}, all that the context of {} has left",
                         settings.max_tokens, room, context));
      }
    }
    const std::size_t replies = made_.prompts.size() * std::max<std::size_t>(1, given_.choices);
    layout_.has_token_share = share_tokens(settings, replies, max_room, policy_.limits);
  }

  void finish_layout() {
    layout_.vocabulary = model_.vocabulary();
    layout_.limits = policy_.limits;
    for (const std::vector<Token>& prompt : made_.prompts) {
      layout_.starts.push_back(text_start(made_.request, prompt, model_.vocabulary()));
    }
    made_.layout = std::make_shared<const ReplyLayout>(std::move(layout_));
  }

  [[nodiscard]] bool keeps_end() const { return options_.get(&RequestOptions::keep_end); }

  [[nodiscard]] bool has_too_much_to_cut() const {
    return text_bytes_ > policy_.limits.keep_end_bytes;
  }

  [[nodiscard]] std::size_t max_context() const {
    return policy_.context != 0 ? policy_.context : model_.info().trained_context;
  }

  void warn(std::string warning) { made_.warnings.push_back(std::move(warning)); }

  const ModelData& model_;
  GenerateRequest given_;
  Options& options_;
  const RequestPolicy& policy_;
  PreparedRequest made_;
  ReplyLayout layout_;
  std::size_t text_bytes_ = 0;  // Of the prompts so far.
};

}  // namespace
}  // namespace engine

PreparedRequest prepare(const Model& model, GenerateRequest request, const RequestPolicy& policy) {
  return engine::Preparation(engine::ModelData::of(model), std::move(request), policy).run();
}

PreparedRequest prepare(const Engine& engine, GenerateRequest request) {
  return prepare(engine.model(), std::move(request), {.context = engine.info().context});
}

}  // namespace nextok
