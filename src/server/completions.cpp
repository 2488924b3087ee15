#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/prompt.h"
#include "engine/structured.h"
#include "engine/typed_prompt.h"
#include "server/reply.h"

namespace nextok::server {
namespace {

constexpr Dialect kDialect = {"cmpl", "text_completion", "text_completion"};
constexpr std::int64_t kDefaultMaxTokens = 16;  // OpenAI's, for this route.
// With `n`, little work could otherwise make a response of gigabytes.
constexpr std::size_t kMostEchoedLogprobs = std::size_t{1} << 21U;

struct Echo {
  std::string text;
  std::vector<Token> tokens;
};

std::size_t characters(std::string_view bytes) {
  return static_cast<std::size_t>(std::ranges::count_if(
      bytes, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }));
}

class TextWriter final : public ChoiceWriter {
 public:
  TextWriter(const Vocabulary& vocabulary, std::shared_ptr<const Plan> plan,
             std::shared_ptr<const Echo> echo)
      : vocabulary_(&vocabulary), plan_(std::move(plan)), echo_(std::move(echo)) {}

  Json write(const Step& step) override {
    Json entry = start(step.prompt_logprobs);
    entry["text"].get_ref<std::string&>() += step.text;
    // Evaluation tools take the last entry after an echo to be the generated token, whatever it is.
    if (step.record && (!step.ends || echo_)) {
      const TokenRecord& record = *step.record;
      add(entry["logprobs"], record.bytes, &plan_->scores_of(record));
      offset_ += characters(vocabulary_->text(step.token));
    }
    const bool is_empty = entry.size() == 1 && entry["text"].get_ref<std::string&>().empty();
    return is_empty ? Json() : entry;
  }

  Json finish(const Reply& reply) override { return start(reply.prompt_logprobs); }

 private:
  // An entry with no token of the reply. The first has the echo.
  Json start(const PromptLogprobs& scores) {
    Json entry = {{"text", ""}};
    if (std::exchange(started_, true)) {
      return entry;
    }
    if (plan_->has_logprobs()) {
      for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
        entry["logprobs"][key] = Json::array();
      }
    }
    if (echo_) {
      entry["text"] = echo_->text;
      if (scores) {
        add_prompt(entry["logprobs"], *scores);
      }
      offset_ = characters(echo_->text);
    }
    return entry;
  }

  // The text may lack a start token, or a space, that the tokenizer added.
  void add_prompt(Json& logprobs, const std::vector<TokenScores>& scores) {
    std::string_view rest = echo_->text;
    for (std::size_t index = 0; index < echo_->tokens.size(); ++index) {
      std::string_view bytes = vocabulary_->bytes(echo_->tokens[index]);
      add(logprobs, bytes, index == 0 ? nullptr : &scores.at(index - 1));
      if (!rest.starts_with(bytes) && bytes.starts_with(' ')) {
        bytes.remove_prefix(1);
      }
      if (index != 0 || rest.starts_with(bytes)) {
        bytes = rest.substr(0, bytes.size());
        rest.remove_prefix(bytes.size());
        offset_ += characters(bytes);
      }
    }
  }

  void add(Json& logprobs, std::string_view bytes, const TokenScores* scores) const {
    const std::string name = token_name(bytes);
    Json top;
    if (scores != nullptr) {
      for (const Alternative& alternative : scores->alternatives) {
        top.emplace(token_name(alternative.bytes), finite(alternative.logprob));
      }
      top.emplace(name, finite(scores->logprob));
    }
    logprobs["tokens"].push_back(name);
    logprobs["token_logprobs"].push_back(scores != nullptr ? Json(finite(scores->logprob))
                                                           : Json());
    logprobs["top_logprobs"].push_back(std::move(top));
    logprobs["text_offset"].push_back(offset_);
  }

  const Vocabulary* vocabulary_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Echo> echo_;  // Or null.
  bool started_ = false;
  std::size_t offset_ = 0;
};

Plan read_completion_plan(Call& call) {
  Json implied = Json::object();
  if (const auto alternatives = call.fields.count("logprobs", 0, kMostAlternatives)) {
    implied = {{"logprob_level", "tokens"}, {"top_logprobs", *alternatives}};
  }
  Plan plan = read_plan(call, implied);
  DecodeSettings& settings = plan.settings.decoding;
  if (plan.settings.sources.at("max_tokens") == json::Source::fallback) {
    settings.max_tokens = std::max(kDefaultMaxTokens, settings.min_tokens);
  }
  // Reasoning is part of this route's text, so there is nothing to hide.
  if (plan.settings.sources.at("reveal_reasoning") == json::Source::fallback) {
    settings.reveal_reasoning = plan.has_logprobs();
  }
  return plan;
}

std::vector<const Json*> list_prompts(Fields& fields, std::size_t choices) {
  const Json* given = fields.take("prompt");
  if (given == nullptr) {
    throw InputError("prompt is missing");
  }
  if (!given->is_array() || given->empty() || given->front().is_number()) {
    return {given};
  }
  if (given->size() * choices > kMostChoices) {
    throw InputError(fmt::format("prompt has {} prompts, which times n is more than {}",
                                 given->size(), kMostChoices));
  }
  std::vector<const Json*> prompts;
  for (const Json& prompt : *given) {
    prompts.push_back(&prompt);
  }
  return prompts;
}

std::vector<Token> take_tokens(Call& call, engine::Prompt prompt) {
  call.fields.warn(prompt.warnings);
  return std::move(prompt.tokens);
}

std::vector<Token> fill_in_prompt(Call& call, const Plan& plan, const Json& prompt,
                                  const std::string& suffix) {
  if (!prompt.is_string()) {
    refuse("prompt", "text when there is a suffix", prompt);
  }
  const Service& service = call.service;
  const auto& text = prompt.get_ref<const std::string&>();
  check_may_fit(service, text.size() + suffix.size());
  return take_tokens(call,
                     engine::typed_prompt(service.model->tokenizer(), text,
                                          {.suffix = suffix, .settings = plan.settings.decoding},
                                          service.engine.info().context));
}

// Editors send an empty one at the end of a file, whatever the model.
std::optional<std::string> read_suffix(Call& call) {
  const std::optional<std::string> suffix = call.fields.text("suffix");
  return suffix == "" && !call.service.model->tokenizer().infill() ? std::nullopt : suffix;
}

void score_prompts(Call& call, const Plan& plan, std::span<Request> requests) {
  const DecodeSettings& settings = plan.settings.decoding;
  if (settings.token_healing) {
    throw InputError("echo with logprobs cannot go with token_healing, which changes the prompt");
  }
  if (plan.policy_logprobs) {
    call.fields.warn("logprobs_mode policy applies to the reply: the prompt's logprobs are raw");
  }
  std::size_t logprobs = 0;
  for (Request& request : requests) {
    request.prompt_logprobs = settings.top_logprobs;
    logprobs += request.prompt.size() * plan.choices * (*request.prompt_logprobs + 1);
  }
  if (logprobs > kMostEchoedLogprobs) {
    throw InputError(
        fmt::format("echo would give {} logprobs, more than {}", logprobs, kMostEchoedLogprobs));
  }
}

ConstraintMaker read_constraints(Call& call) {
  for (const std::string_view key : engine::kAnswerKeys) {
    call.fields.take(key);
  }
  std::vector<std::string> warnings;
  ConstraintMaker constraints =
      engine::read_structure(*call.service.model, call.fields.in_order(), warnings);
  call.fields.warn(warnings);
  return constraints;
}

}  // namespace

std::vector<Token> read_prompt(Call& call, const Json& prompt) {
  const Service& service = call.service;
  if (prompt.is_string()) {
    const auto& text = prompt.get_ref<const std::string&>();
    check_may_fit(service, text.size());
    return take_tokens(call, engine::raw_prompt(*service.model, text));
  }
  if (!prompt.is_array() || prompt.empty()) {
    refuse("prompt", "text or a list of token ids", prompt);
  }
  return read_tokens(prompt, "prompt", service.model->tokenizer().size());
}

HttpResponse completions(Call& call) {
  const auto plan = std::make_shared<const Plan>(read_completion_plan(call));
  const bool echoes = call.fields.flag("echo").value_or(false);
  const std::optional<std::string> suffix = read_suffix(call);
  if (echoes && suffix) {
    throw InputError("echo cannot go with a suffix");
  }
  const ConstraintMaker constraints = read_constraints(call);
  std::vector<Request> requests;
  std::vector<std::unique_ptr<ChoiceWriter>> writers;
  for (const Json* prompt : list_prompts(call.fields, plan->choices)) {
    Request& request = requests.emplace_back();
    request.prompt =
        suffix ? fill_in_prompt(call, *plan, *prompt, *suffix) : read_prompt(call, *prompt);
    apply(call, *plan, request);
    request.constraints = constraints;
    std::shared_ptr<const Echo> echo;
    if (echoes) {
      echo = std::make_shared<Echo>(
          Echo{prompt->is_string() ? prompt->get<std::string>()
                                   : call.service.model->tokenizer().decode(request.prompt),
               request.prompt});
    }
    for (std::size_t choice = 0; choice < plan->choices; ++choice) {
      writers.push_back(std::make_unique<TextWriter>(call.service.engine.vocabulary(), plan, echo));
    }
  }
  if (echoes && plan->has_logprobs()) {
    score_prompts(call, *plan, requests);
  }
  return respond(call, kDialect, *plan, requests, std::move(writers));
}

}  // namespace nextok::server
