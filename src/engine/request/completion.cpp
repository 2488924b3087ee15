// What prepare() does for a request, for autocomplete.

#include <fmt/format.h>

#include <utility>

#include "engine/autocomplete/typed_prompt.h"
#include "engine/request/defaults.h"
#include "nextok/engine/complete.h"

namespace nextok {

PreparedCompletion prepare_completion(const Model& model, CompleteOptions options, Options named) {
  OptionSet<RequestOptions, ChatOptions>::for_each_option([&](const auto& setting, auto /*field*/) {
    if (named.is_given(setting.name) && setting.name != "keep_end" &&
        setting.name != "cache_scope") {
      throw SettingError(setting.name,
                         fmt::format("{} cannot apply to autocomplete", setting.name));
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
  std::vector<std::string> warnings =
      engine::apply_defaults(engine::ModelData::of(model), named, {});
  options.sampling = named.part<SamplingSettings>();
  options.settings = named.part<DecodeSettings>();
  options.keep_end = options.keep_end || named.get(&RequestOptions::keep_end);
  if (options.cache_scope.empty()) {
    options.cache_scope = named.get(&RequestOptions::cache_scope);
  }
  validate(options);
  return {std::move(options), engine::loop_settings(named), std::move(warnings)};
}

std::size_t context_for(const Model& model, std::string_view text, const CompleteOptions& options,
                        std::size_t limit) {
  const std::size_t trained = model.info().trained_context;
  const Tokenized prompt = engine::typed_prompt(engine::ModelData::of(model).tokenizer(), text,
                                                options, limit != 0 ? limit : trained);
  return engine::default_context(limit != 0 ? limit : trained, prompt.tokens.size(),
                                 options.settings.max_tokens);
}

}  // namespace nextok
