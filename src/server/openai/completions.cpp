// POST /v1/completions.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>

#include "server/limits.h"
#include "server/openai/openai.h"
#include "server/openai/text_choice.h"

namespace nextok::server::openai {
namespace {

constexpr ObjectNames kCompletionNames = {"cmpl", "text_completion", "text_completion"};
constexpr std::int64_t kDefaultMaxTokens = 16;  // OpenAI's, for this route.

std::vector<Prompt> take_prompts(RequestBody& body, std::size_t choices) {
  OrderedJson* given = body.take("prompt");
  if (given == nullptr) {
    throw InputError("prompt", "prompt is missing");
  }
  std::vector<Prompt> prompts;
  if (!given->is_array() || given->empty() || given->front().is_number()) {
    prompts.push_back(take_prompt(*given));
    return prompts;
  }
  if (given->size() * choices > kMaxChoices) {
    throw InputError("prompt", fmt::format("prompt has {} prompts, which times n is more than {}",
                                           given->size(), kMaxChoices));
  }
  std::transform(given->begin(), given->end(), std::back_inserter(prompts), take_prompt);
  return prompts;
}

// Editors send an empty one at the end of a file, whatever the model.
std::optional<std::string> read_suffix(RequestContext& context) {
  std::optional<std::string> suffix = context.body.text("suffix");
  return suffix == "" && !context.service.engine.model().info().can_infill ? std::nullopt : suffix;
}

// Has the engine score the prompts, which an echo with logprobs lists.
void score_prompts(RequestBody& body, const ResponseOptions& options, PreparedRequest& prepared) {
  Request& request = prepared.request;
  if (request.settings.token_healing || request.keep_end) {
    throw InputError("echo",
                     fmt::format("echo with logprobs cannot go with {}, which changes the prompt",
                                 request.keep_end ? "keep_end" : "token_healing"));
  }
  if (options.policy_logprobs) {
    body.warn("logprobs_mode policy applies to the reply: the prompt's logprobs are raw");
  }
  request.prompt_logprobs = static_cast<std::size_t>(request.settings.top_logprobs);
  std::size_t logprobs = 0;
  for (const std::vector<Token>& prompt : prepared.prompts) {
    logprobs += prompt.size() * prepared.choices * (*request.prompt_logprobs + 1);
  }
  if (logprobs > kMaxEchoLogprobs) {
    throw InputError("echo", fmt::format("echo would give {} logprobs, more than {}", logprobs,
                                         kMaxEchoLogprobs));
  }
}

// One for each prompt, with its text if it has any. prepare() is about to take those texts.
std::vector<std::shared_ptr<Echo>> start_echoes(const std::vector<Prompt>& prompts) {
  std::vector<std::shared_ptr<Echo>> echoes;
  for (const Prompt& prompt : prompts) {
    const auto* raw = std::get_if<RawPrompt>(&prompt);
    echoes.push_back(std::make_shared<Echo>());
    echoes.back()->text = raw != nullptr ? std::optional(raw->text) : std::nullopt;
  }
  return echoes;
}

void finish_echoes(const Model& model, const PreparedRequest& prepared,
                   const std::vector<std::shared_ptr<Echo>>& echoes) {
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < echoes.size(); ++index) {
    Echo& echo = *echoes[index];
    echo.tokens = prepared.prompts[index];
    if (!echo.text) {
      echo.text = model.detokenize(echo.tokens);
    }
    bytes += json::dump(*echo.text).size() * prepared.choices;
    if (bytes > kMaxEchoBytes) {
      throw InputError(
          "echo", fmt::format("echo would give more than {} MiB of text", kMaxEchoBytes >> 20U));
    }
  }
}

}  // namespace

HttpResponse completions(RequestContext& context) {
  RequestBody& body = context.body;
  const Engine& engine = context.service.engine;
  if (const auto alternatives = body.count("logprobs", 0, kMaxAlternatives)) {
    body.imply("logprob_level", "tokens");
    body.imply("top_logprobs", *alternatives);
  }
  GenerateRequest request;
  request.options.set(&DecodeSettings::max_tokens, kDefaultMaxTokens, Source::fallback);
  const ResponseOptions options = read_request(context, request);
  // Reasoning is part of this route's text, so there is nothing to hide.
  if (!request.options.is_given("reveal_reasoning")) {
    request.options.set(&DecodeSettings::reveal_reasoning, options.has_logprobs, Source::fallback);
  }
  const bool has_echo = body.flag("echo").value_or(false);
  if (has_echo && options.has_logprobs && !request.options.is_given("keep_end")) {
    request.options.set(&RequestOptions::keep_end, false);  // A server's default must not cut it.
  }
  request.prompts = take_prompts(body, request.choices);
  request.suffix = read_suffix(context);
  if (request.suffix && has_echo) {
    throw InputError("echo", "echo cannot go with a suffix");
  }
  const auto echoes =
      has_echo ? start_echoes(request.prompts) : std::vector<std::shared_ptr<Echo>>();

  PreparedRequest prepared = prepare_request(context, std::move(request));
  finish_echoes(engine.model(), prepared, echoes);
  if (has_echo && options.has_logprobs) {
    score_prompts(body, options, prepared);
  }
  std::vector<std::unique_ptr<ChoiceWriter>> choices(prepared.prompts.size() * prepared.choices);
  for (std::size_t index = 0; index < choices.size(); ++index) {
    choices[index] = make_text_choice(engine.vocabulary(), options,
                                      has_echo ? echoes[index / prepared.choices] : nullptr);
  }
  return respond(context, std::move(prepared),
                 make_writer(context.service, kCompletionNames, options, std::move(choices)));
}

}  // namespace nextok::server::openai
