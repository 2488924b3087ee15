#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/autocomplete/typed_prompt.h"
#include "engine/prompt/prompt.h"
#include "engine/reply/structured.h"
#include "server/text_writer.h"

namespace nextok::server {
namespace {

constexpr Dialect kDialect = {"cmpl", "text_completion", "text_completion"};
constexpr std::int64_t kDefaultMaxTokens = 16;  // OpenAI's, for this route.

Plan read_completion_plan(Call& call) {
  Json implied = Json::object();
  if (const auto alternatives = call.fields.count("logprobs", 0, kMaxAlternatives)) {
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
  if (given->size() * choices > kMaxChoices) {
    throw InputError(fmt::format("prompt has {} prompts, which times n is more than {}",
                                 given->size(), kMaxChoices));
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
  const CompleteOptions options = {
      .suffix = suffix, .settings = plan.settings.decoding, .cancel = call.visit->cancel()};
  return take_tokens(
      call, engine::typed_prompt(service.model->tokenizer(), prompt.get_ref<const std::string&>(),
                                 options, service.engine.info().context));
}

// Editors send an empty one at the end of a file, whatever the model.
std::optional<std::string> read_suffix(Call& call) {
  const std::optional<std::string> suffix = call.fields.text("suffix");
  return suffix == "" && !call.service.model->tokenizer().infill() ? std::nullopt : suffix;
}

// Returns how many alternatives each token gets.
std::size_t score_prompts(Call& call, const Plan& plan,
                          std::span<const std::vector<Token>> prompts) {
  const DecodeSettings& settings = plan.settings.decoding;
  if (settings.token_healing) {
    throw InputError("echo with logprobs cannot go with token_healing, which changes the prompt");
  }
  if (plan.policy_logprobs) {
    call.fields.warn("logprobs_mode policy applies to the reply: the prompt's logprobs are raw");
  }
  const auto alternatives = static_cast<std::size_t>(settings.top_logprobs);
  std::size_t logprobs = 0;
  for (const std::vector<Token>& prompt : prompts) {
    logprobs += prompt.size() * plan.choices * (alternatives + 1);
  }
  if (logprobs > kMaxEchoLogprobs) {
    throw InputError(
        fmt::format("echo would give {} logprobs, more than {}", logprobs, kMaxEchoLogprobs));
  }
  return alternatives;
}

// `bytes` counts what the request's echoes take in the response.
std::shared_ptr<const Echo> read_echo(const Call& call, const Plan& plan, const Json& prompt,
                                      const std::vector<Token>& tokens, std::size_t& bytes) {
  std::string text = prompt.is_string() ? prompt.get<std::string>()
                                        : call.service.model->tokenizer().decode(tokens);
  bytes += json::dump(text).size() * plan.choices;
  if (bytes > kMaxEchoBytes) {
    throw InputError(fmt::format("echo would give more than {} MiB of text", kMaxEchoBytes >> 20U));
  }
  return std::make_shared<const Echo>(Echo{std::move(text), tokens});
}

ConstraintMaker read_constraints(Call& call) {
  for (const std::string_view key : engine::kAnswerKeys) {
    call.fields.mark_read(key);
  }
  std::vector<std::string> warnings;
  ConstraintMaker constraints =
      engine::read_structure(*call.service.model, call.fields.all(), warnings);
  call.fields.warn(warnings);
  return constraints;
}

}  // namespace

std::vector<Token> read_prompt(Call& call, const Json& prompt) {
  const Service& service = call.service;
  if (prompt.is_string()) {
    const auto& text = prompt.get_ref<const std::string&>();
    return take_tokens(call, engine::raw_prompt(*service.model, text, prompt_limits(call)));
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
  Request request = {.constraints = read_constraints(call)};
  std::vector<std::vector<Token>> prompts;
  std::vector<std::unique_ptr<ChoiceWriter>> writers;
  std::size_t echo_bytes = 0;
  for (const Json* prompt : list_prompts(call.fields, plan->choices)) {
    prompts.push_back(suffix ? fill_in_prompt(call, *plan, *prompt, *suffix)
                             : read_prompt(call, *prompt));
    check_prompts(call.service, prompts, plan->choices);  // Before the next is tokenized.
    const std::shared_ptr<const Echo> echo =
        echoes ? read_echo(call, *plan, *prompt, prompts.back(), echo_bytes) : nullptr;
    for (std::size_t choice = 0; choice < plan->choices; ++choice) {
      writers.push_back(make_text_writer(call.service.engine.vocabulary(), plan, echo));
    }
  }
  if (echoes && plan->has_logprobs()) {
    request.prompt_logprobs = score_prompts(call, *plan, prompts);
  }
  return respond(call, kDialect, plan, std::move(request), prompts, std::move(writers));
}

}  // namespace nextok::server
