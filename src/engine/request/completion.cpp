// What prepare() does for a request, for autocomplete.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>

#include "engine/autocomplete/typed_prompt.h"
#include "engine/request/defaults.h"
#include "engine/request/limits.h"
#include "nextok/engine/complete.h"

namespace nextok {

PreparedCompletion prepare_completion(const Model& model, CompleteOptions options, Options named,
                                      const RequestPolicy& policy) {
  Options defaults;
  std::vector<std::string> warnings;
  Options::for_each_option([&]<class Part, class Value>(const auto& setting, Value Part::* field) {
    const std::string_view name = setting.name;
    const bool applies = ReplySettings::kHas<Part> || name == "keep_end" || name == "cache_scope" ||
                         name == "cache_prompt";
    if (named.is_given(name) && !applies) {
      throw SettingError(name, fmt::format("{} cannot apply to autocomplete", name));
    }
    if (policy.defaults.is_given(name) && applies) {
      defaults.set(field, policy.defaults.get(field), policy.defaults.source(name));
    } else if (policy.defaults.is_given(name) && std::is_same_v<Part, RequestOptions>) {
      warnings.push_back(fmt::format("{} has no effect: it cannot apply to autocomplete", name));
    }
  });
  const auto put_under = [&]<class Part>(const Part& part, Source source) {
    for_each_option_of<Part>([&](const auto& setting, auto field) {
      if (!named.is_given(setting.name)) {
        named.set(field, part.*field, source);
      }
    });
  };
  put_under(options.settings, Source::fallback);
  if (options.sampling) {
    put_under(*options.sampling, Source::server);
  }
  engine::check_lists(named, policy.limits);
  std::ranges::move(engine::apply_defaults(engine::ModelData::of(model), named, defaults),
                    std::back_inserter(warnings));
  options.sampling = named.part<SamplingSettings>();
  options.settings = named.part<DecodeSettings>();
  options.keep_end = options.keep_end || named.get(&RequestOptions::keep_end);
  if (options.cache_scope.empty()) {
    options.cache_scope = named.get(&RequestOptions::cache_scope);
  }
  options.cache_prompt = options.cache_prompt && named.get(&RequestOptions::cache_prompt);
  validate(options);
  if (const std::int64_t asked = options.settings.max_tokens;
      engine::share_tokens(options.settings, options.candidates, SIZE_MAX / kMaxCandidates,
                           policy.limits) &&
      asked >= 0) {
    warnings.push_back(fmt::format("max_tokens {} is cut to {}: the candidates share {} tokens",
                                   asked, options.settings.max_tokens, policy.limits.reply_tokens));
  }
  return {std::move(options), engine::loop_settings(named), std::move(warnings)};
}

std::size_t context_for(const Model& model, std::string_view text, const CompleteOptions& options,
                        std::size_t limit) {
  const std::size_t trained = model.info().trained_context;
  const engine::TypedPrompt prompt = engine::typed_prompt(
      engine::ModelData::of(model).tokenizer(), text, options, limit != 0 ? limit : trained);
  return engine::default_context(limit != 0 ? limit : trained, prompt.tokens.size(),
                                 options.settings.max_tokens);
}

}  // namespace nextok
