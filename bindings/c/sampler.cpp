#include "nextok/sampling/sampler.h"

#include <utility>

#include "settings.h"
#include "views.h"

namespace c = nextok::c;

struct nextok_sampler : c::Handle<c::Kind::sampler> {
  explicit nextok_sampler(nextok::Sampler made)
      : sampler(std::move(made)), history(sampler.settings()) {}

  nextok::Sampler sampler;
  nextok::History history;
  nextok::Logprobs raw;
  nextok::Logprobs policy;
  c::ScoresView raw_view;
  c::ScoresView policy_view;
};

namespace nextok::c {
namespace {

Token pick(nextok_sampler* handle, const nextok_logits* logits, const nextok_pick_options* given) {
  nextok_sampler& self = handle_of(handle, "sampler");
  const nextok_pick_options options = options_of(given, "options");
  for (const nextok_scores** scores : {options.raw, options.policy}) {
    if (scores != nullptr) {
      *scores = nullptr;
    }
  }
  if (options.alternatives != 0 && options.raw == nullptr && options.policy == nullptr) {
    refuse("alternatives", "needs raw or policy");
  }
  if (options.mask != nullptr && options.mask_words == 0) {
    refuse("mask", "needs mask_words");
  }
  const Token token = self.sampler.pick(
      logits_of(required(logits, "logits")),
      {.history = &self.history,
       .position = options.position != nullptr ? std::optional(*options.position) : std::nullopt,
       .choice = options.choice,
       .mask = span_of(options.mask, options.mask_words, "mask")},
      {.raw = options.raw != nullptr ? &self.raw : nullptr,
       .policy = options.policy != nullptr ? &self.policy : nullptr,
       .alternatives = options.alternatives});
  if (options.raw != nullptr) {
    *options.raw = self.raw_view.assign(self.raw);
  }
  if (options.policy != nullptr) {
    *options.policy = self.policy_view.assign(self.policy);
  }
  return token;
}

// An id too large for the row is refused by the next pick, which knows the row.
void check_token(Token token) {
  if (token < 0) {
    refuse("token", "must be 0 or more, not " + std::to_string(token));
  }
}

}  // namespace
}  // namespace nextok::c

nextok_status nextok_sampler_new(const nextok_settings* settings, nextok_sampler** out) {
  return c::guard_out(
      out, [&] { return new nextok_sampler(nextok::Sampler(c::sampler_settings(settings))); });
}

nextok_status nextok_sampler_clone(const nextok_sampler* sampler, nextok_sampler** out) {
  return c::guard_out(out, [&] {
    auto clone = std::make_unique<nextok_sampler>(c::handle_of(sampler, "sampler").sampler);
    clone->history = sampler->history;
    return clone.release();
  });
}

void nextok_sampler_free(nextok_sampler* sampler) { c::free_handle(sampler); }

nextok_status nextok_sampler_seed(const nextok_sampler* sampler, uint64_t* out) {
  return c::guard_out(out, [&] { return c::handle_of(sampler, "sampler").sampler.seed(); });
}

nextok_status nextok_sampler_set_prompt(nextok_sampler* sampler, const nextok_token* tokens,
                                        size_t count) {
  return c::guard([&] {
    nextok_sampler& self = c::handle_of(sampler, "sampler");
    const auto prompt = c::span_of(tokens, count, "tokens");
    std::ranges::for_each(prompt, c::check_token);
    self.history = nextok::History(self.sampler.settings(), prompt);
  });
}

nextok_status nextok_sampler_accept(nextok_sampler* sampler, nextok_token token) {
  return c::guard([&] {
    c::check_token(token);
    c::handle_of(sampler, "sampler").history.push(token);
  });
}

nextok_status nextok_sampler_undo(nextok_sampler* sampler, size_t count) {
  return c::guard([&] {
    nextok::History& history = c::handle_of(sampler, "sampler").history;
    if (count > history.reply().size()) {
      c::refuse("count", "is " + std::to_string(count) + ", and the reply has " +
                             std::to_string(history.reply().size()) + " tokens");
    }
    history.truncate(history.size() - count);
  });
}

nextok_status nextok_sampler_pick(nextok_sampler* sampler, const nextok_logits* logits,
                                  const nextok_pick_options* options, nextok_token* out) {
  return c::guard_out(out, [&] { return c::pick(sampler, logits, options); }, -1);
}

nextok_status nextok_sampler_sample(nextok_sampler* sampler, const nextok_logits* logits,
                                    const nextok_pick_options* options, nextok_token* out) {
  const auto sample = [&] {
    const nextok::Token token = c::pick(sampler, logits, options);
    sampler->history.push(token);
    return token;
  };
  return c::guard_out(out, sample, -1);
}
