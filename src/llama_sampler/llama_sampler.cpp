#include "nextok/llama_sampler.h"

#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "llama_sampler/candidates.h"
#include "sampling/penalties/dry.h"

namespace nextok::llama {
namespace {

class State {
 public:
  State(std::size_t vocabulary, SamplingSettings settings)
      : vocabulary_(vocabulary),
        is_seeded_(settings.seed.has_value()),
        sampler_(std::move(settings)),
        history_(sampler_.settings()) {
    sampler_.check_vocabulary(vocabulary);
    refuse_text_breakers(sampler_.settings());
  }

  void start(std::span<const Token> prompt, std::uint32_t choice) {
    for (const Token token : prompt) {
      check_token("the prompt's token ", token);
    }
    History history(sampler_.settings(), prompt);
    if (!is_seeded_) {
      SamplingSettings settings = sampler_.settings();
      settings.seed.reset();
      sampler_ = Sampler(std::move(settings));
    }
    history_ = std::move(history);
    choice_ = choice;
    pick_error_ = history_error_ = nullptr;
  }

  Token sample(Logits logits) {
    if (logits.size() != vocabulary_) {
      throw InputError("the row has " + std::to_string(logits.size()) +
                       " logits, and the sampler was made for " + std::to_string(vocabulary_));
    }
    const Token token = pick(logits);
    history_.push(token);
    pick_error_ = nullptr;
    return token;
  }

  // llama.cpp's C code calls these three, so they store an error for check() instead of throwing.

  void apply(llama_token_data_array& array) noexcept {
    try {
      const Candidates candidates(array.data, array.size);
      array.selected =
          static_cast<std::int64_t>(index_of(candidates, pick(row_of(candidates, vocabulary_))));
      pick_error_ = nullptr;
    } catch (...) {
      pick_error_ = std::current_exception();
      // llama_sampler_sample aborts if nothing is selected.
      array = {.data = array.size == 0 ? &spare_ : array.data, .size = 1, .selected = 0};
      array.data[0] = {.id = LLAMA_TOKEN_NULL};
    }
  }

  void accept(Token token) noexcept {
    if (token == LLAMA_TOKEN_NULL && pick_error_) {
      return;
    }
    keep_history_error([&] {
      check_token("the accepted token ", token);
      history_.push(token);
    });
  }

  void reset() noexcept {
    keep_history_error([&] { start({}, 0); });
  }

  void check() const {
    if (history_error_ || pick_error_) {
      std::rethrow_exception(history_error_ ? history_error_ : pick_error_);
    }
  }

  [[nodiscard]] std::uint64_t seed() const { return sampler_.seed(); }

 private:
  [[nodiscard]] Token pick(Logits logits) const {
    if (history_error_) {
      std::rethrow_exception(history_error_);
    }
    return sampler_.pick(logits, {.history = &history_, .choice = choice_});
  }

  void check_token(const char* role, Token token) const {
    if (token < 0 || std::cmp_greater_equal(token, vocabulary_)) {
      throw InputError(role + std::to_string(token) + " is outside the vocabulary of " +
                       std::to_string(vocabulary_) + " tokens");
    }
  }

  template <class Change>
  void keep_history_error(const Change& change) noexcept {
    try {
      change();
    } catch (...) {
      history_error_ = std::current_exception();
    }
  }

  std::size_t vocabulary_;
  bool is_seeded_;
  Sampler sampler_;
  History history_;
  std::uint32_t choice_ = 0;
  std::exception_ptr pick_error_;
  std::exception_ptr history_error_;  // The history is wrong, so picks fail until it starts over.
  llama_token_data spare_ = {};       // For an array that has no room for LLAMA_TOKEN_NULL.
};

State& unchecked_state(const llama_sampler* sampler) { return *static_cast<State*>(sampler->ctx); }

llama_sampler* wrap(State state);

llama_sampler* clone(const llama_sampler* sampler) noexcept {
  try {
    return wrap(unchecked_state(sampler));
  } catch (...) {
    return nullptr;
  }
}

llama_sampler_i* callbacks() {
  static llama_sampler_i table = {
      .name = [](const llama_sampler* /*sampler*/) { return "nextok"; },
      .accept = [](llama_sampler* sampler,
                   llama_token token) { unchecked_state(sampler).accept(token); },
      .apply = [](llama_sampler* sampler,
                  llama_token_data_array* array) { unchecked_state(sampler).apply(*array); },
      .reset = [](llama_sampler* sampler) { unchecked_state(sampler).reset(); },
      .clone = clone,
      .free = [](llama_sampler* sampler) { delete &unchecked_state(sampler); }};
  return &table;
}

llama_sampler* wrap(State state) {
  auto owned = std::make_unique<State>(std::move(state));
  llama_sampler* sampler = llama_sampler_init(callbacks(), nullptr);
  sampler->ctx = owned.release();
  return sampler;
}

State& state_of(const llama_sampler* sampler) {
  if (sampler == nullptr) {
    throw InputError("sampler is a null pointer");
  }
  if (sampler->iface != callbacks()) {
    throw InputError(std::string("sampler must be nextok's own, not '") +
                     llama_sampler_name(sampler) + "'");
  }
  return unchecked_state(sampler);
}

}  // namespace

llama_sampler* new_sampler(std::int32_t vocabulary, SamplingSettings settings) {
  if (vocabulary < 1 || std::cmp_greater(vocabulary, kMaxVocabulary)) {
    throw SettingError("vocabulary must be from 1 to " + std::to_string(kMaxVocabulary) + ", not " +
                       std::to_string(vocabulary));
  }
  return wrap(State(static_cast<std::size_t>(vocabulary), std::move(settings)));
}

void set_prompt(llama_sampler* sampler, std::span<const Token> prompt, std::uint32_t choice) {
  state_of(sampler).start(prompt, choice);
}

Token sample(llama_sampler* sampler, llama_context* context, std::int32_t index) {
  State& state = state_of(sampler);
  if (context == nullptr) {
    throw InputError("context is a null pointer");
  }
  // After a backend sampler, llama_get_logits_ith gives only the logits that it kept.
  if (llama_get_sampled_logits_ith(context, index) != nullptr ||
      llama_get_sampled_token_ith(context, index) != LLAMA_TOKEN_NULL) {
    throw InputError("output " + std::to_string(index) + " went through a backend sampler");
  }
  const float* logits = llama_get_logits_ith(context, index);
  if (logits == nullptr) {
    throw InputError("the context has no logits for output " + std::to_string(index));
  }
  const std::int32_t size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  return state.sample({logits, static_cast<std::size_t>(size), LogitType::f32});
}

Token sample(llama_sampler* sampler, Logits logits) { return state_of(sampler).sample(logits); }

void check(const llama_sampler* sampler) { state_of(sampler).check(); }

std::uint64_t seed(const llama_sampler* sampler) { return state_of(sampler).seed(); }

}  // namespace nextok::llama
