#include "engine/request/defaults.h"

#include <algorithm>
#include <type_traits>

#include "chat/prompt/renderer.h"
#include "chat/reply/answer.h"
#include "nextok/sampling/sampler.h"

namespace nextok::engine {
namespace {

using json::OrderedJson;
using FieldOptions = OptionSet<RequestOptions, ChatOptions>;

template <class Set>
OrderedJson take_given(Set& options) {
  OrderedJson fields = OrderedJson::object();
  // An object that outgrows its storage copies all of its values, which may be megabytes.
  fields.get_ref<OrderedJson::object_t&>().reserve(request_options().size() +
                                                   chat_options().size());
  FieldOptions::for_each_option([&]<class Part, class Value>(const auto& setting,
                                                             Value Part::* field) {
    if (options.is_given(setting.name) && setting.name != "system") {  // That joins the messages.
      fields[setting.name] = json::write_option(
          std::is_same_v<Value, JsonValue> ? options.take(field) : Value(options.get(field)));
    }
  });
  return fields;
}

}  // namespace

OrderedJson take_fields(Options& options, const Options& defaults) {
  if (options.get(&RequestOptions::grammar).empty()) {
    options.take(&RequestOptions::grammar);  // llama.cpp's clients send an empty one for none.
  }
  OrderedJson fields = take_given(options);
  FieldOptions copy;
  copy.fill_from(defaults);
  OrderedJson weaker = take_given(copy);
  if (std::ranges::any_of(chat::kAnswerFields,
                          [&](const char* key) { return fields.contains(key); })) {
    std::ranges::for_each(chat::kAnswerFields, [&](const char* key) { weaker.erase(key); });
  }
  if (fields.contains("tools")) {
    weaker.erase("tool_choice");  // It may name a tool that the request lacks.
  }
  chat::add_defaults(weaker, fields);
  return fields;
}

std::vector<std::string> apply_defaults(const ModelData& model, Options& options,
                                        const Options& defaults) {
  options.fill_from(defaults);
  options.fill_from(model.settings());
  // A front end's default length must not refuse the min_tokens that a user asks for.
  if (const auto& reply = options.part<DecodeSettings>();
      !options.is_given("max_tokens") && reply.max_tokens >= 0) {
    options.set(&DecodeSettings::max_tokens, std::max(reply.max_tokens, reply.min_tokens),
                Source::fallback);
  }
  if (options.source("keep_end") == Source::request && !options.get(&RequestOptions::keep_end) &&
      options.source("keep_start") == Source::server) {
    options.take(&RequestOptions::keep_start);
  }
  const bool needs_seed = !options.get(&SamplingSettings::seed);
  if (needs_seed) {
    options.take(&SamplingSettings::seed);  // A request may ask for a fresh one over a default.
  }
  std::vector<std::string> warnings = options.check();
  if (options.get(&RequestOptions::keep_start) != 0 && !options.get(&RequestOptions::keep_end)) {
    throw SettingError("keep_start", "keep_start needs keep_end");
  }
  const Sampler sampler(options.part<SamplingSettings>());
  sampler.check_vocabulary(model.vocabulary().size());
  if (needs_seed) {
    options.set(&SamplingSettings::seed, sampler.seed(), Source::fallback);
  }
  return warnings;
}

void add_system_message(Options& options, OrderedJson& messages) {
  const auto is_instruction = [](const OrderedJson& message) {
    const OrderedJson* role = json::given(message, "role");
    return role != nullptr && (*role == "system" || *role == "developer");
  };
  if (options.is_given("system") && messages.is_array() &&
      (options.source("system") == Source::request ||
       std::none_of(messages.begin(), messages.end(), is_instruction))) {
    OrderedJson message = {{"role", "system"}, {"content", options.take(&ChatOptions::system)}};
    auto& list = messages.get_ref<OrderedJson::array_t&>();
    list.insert(list.begin(), std::move(message));
  }
}

ReplySettings loop_settings(const Options& options) {
  ReplySettings settings;
  ReplySettings::for_each_option([&](const auto& setting, auto field) {
    settings.set(field, options.get(field), options.source(setting.name));
  });
  return settings;
}

}  // namespace nextok::engine
