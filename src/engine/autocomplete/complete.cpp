#include "nextok/engine/complete.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/autocomplete/candidate_search.h"
#include "engine/autocomplete/suggestion.h"
#include "engine/autocomplete/typed_prompt.h"
#include "engine/core.h"
#include "engine/model.h"
#include "nextok/error.h"

namespace nextok {

void validate(const CompleteOptions& options) {
  if (options.candidates < 1 || options.candidates > kMaxCandidates) {
    throw SettingError("candidates", fmt::format("candidates must be from 1 to {}, not {}",
                                                 kMaxCandidates, options.candidates));
  }
  if (!SettingRange{.min = 0, .max = 1}.contains(options.min_confidence)) {
    throw SettingError("min_confidence", fmt::format("min_confidence must be from 0 to 1, not {}",
                                                     options.min_confidence));
  }
  validate(options.settings);
}

Completion complete(const Engine& engine, std::string_view text, const CompleteOptions& options,
                    const StepCallback& on_step) {
  validate(options);
  engine::Core& core = engine::Core::of(engine);
  // All callers share the encode cache, so its timing would leak text between cache scopes.
  engine::EncodeCache* const cache =
      options.cache_scope.empty() ? core.parts.encode_cache.get() : nullptr;
  engine::TypedPrompt prompt =
      engine::typed_prompt(engine::ModelData::of(engine.model()).tokenizer(), text, options,
                           core.info.max_sequence_tokens, cache);
  const Request request = {.prompt = prompt.tokens,
                           .sampling = options.sampling,
                           .settings = options.settings,
                           .draft = options.draft,
                           .region = Region::visible,  // Even if the text holds a region marker.
                           .cancel = options.cancel,
                           .cache_scope = options.cache_scope,
                           .cache_prompt = options.cache_prompt};
  std::vector<Candidate> found = engine::find_candidates(core, request, options, on_step);
  const auto rank = [](const Candidate& each) {
    return engine::is_blank(each.text) ? -1 : each.confidence;
  };
  std::ranges::stable_sort(found, std::greater(), rank);
  while (found.size() > 1 && engine::is_blank(found.back().text)) {
    found.pop_back();
  }

  Completion completion = {.prompt = std::move(prompt.tokens),
                           .warnings = std::move(prompt.warnings),
                           .is_truncated = prompt.is_truncated};
  for (Candidate& candidate : found) {
    for (const std::string& warning : candidate.reply.warnings) {
      if (std::ranges::count(completion.warnings, warning) == 0) {
        completion.warnings.push_back(warning);
      }
    }
    (candidate.confidence < options.min_confidence ? completion.withheld : completion.candidates)
        .push_back(std::move(candidate));
  }
  return completion;
}

}  // namespace nextok
