// POST /completion.

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

#include "server/generation.h"
#include "server/limits.h"
#include "server/llama/result.h"
#include "server/llama/routes.h"
#include "server/llama/settings.h"
#include "server/openai/logprob_sorter.h"
#include "server/settings.h"

namespace nextok::server::llama {
namespace {

constexpr const char* kProbabilities = "completion_probabilities";

struct CompletionOptions {
  bool streams = false;
  bool returns_tokens = false;
  bool has_policy_probabilities = false;  // In place of raw logprobs.
  std::vector<std::string> paths = {};    // Of response_fields.
};

class CompletionWriter final : public ResponseWriter {
 public:
  CompletionWriter(RequestContext& context, const PreparedRequest& prepared,
                   CompletionOptions options)
      : context_(&context),
        options_(std::move(options)),
        params_(params_json(prepared.settings)),
        choices_(prepared.prompts.size() * prepared.choices) {
    for (std::size_t index = 0; index < choices_.size(); ++index) {
      choices_[index].prompt_tokens = prepared.prompts[index / prepared.choices].size();
    }
    // That member is kept as text, and joins a result after the others have been chosen.
    lists_probabilities_ =
        options_.paths.empty() || std::ranges::count(options_.paths, kProbabilities) != 0;
    std::ranges::replace(options_.paths, std::string(kProbabilities), std::string());
  }

  [[nodiscard]] bool streams() const override { return options_.streams; }

  void write(std::size_t index, const ReplyEvent& event, const Send& send) override {
    Choice& choice = choices_[index];
    if (const auto* delta = std::get_if<event::BlockDelta>(&event)) {
      choice.text += delta->text;
    } else if (const auto* picked = std::get_if<event::Picked>(&event)) {
      add_token(index, *picked->step, send);
    } else if (const auto* finish = std::get_if<event::Finish>(&event)) {
      choice.result = final_json(index, *finish->reply);
    }
  }

  std::string finish(const Usage& /*usage*/, Json report) override {
    report["warnings"] = context_->body.warnings();  // With those of response_fields.
    choices_.back().result["nextok"] = std::move(report);
    std::string body;
    for (Choice& choice : choices_) {
      const std::string result = with_probabilities(std::exchange(choice.result, {}), choice);
      if (options_.streams) {
        body += "data: " + result + "\n\n";
      } else {
        add_item(body, result);
      }
    }
    return options_.streams || choices_.size() == 1 ? std::move(body) : "[" + std::move(body) + "]";
  }

  [[nodiscard]] std::size_t logprob_bytes(std::size_t index) const override {
    return choices_[index].probabilities.size();
  }

 private:
  // The first two hold what has not been sent.
  struct Choice {
    std::string text;
    std::string probabilities;  // The inside of a JSON list.
    std::size_t prompt_tokens = 0;
    std::size_t tokens = 0;
    Json result;
  };

  void add_token(std::size_t index, const Step& step, const Send& send) {
    Choice& choice = choices_[index];
    if (step.ends) {
      return;
    }
    ++choice.tokens;
    if (step.record && !step.record->redacted() && lists_probabilities_) {
      add_item(choice.probabilities, json::dump(scores_json(step.token, *step.record)));
    }
    if (send) {
      const Json chunk = {{"index", index},
                          {"content", std::exchange(choice.text, {})},
                          {"tokens", Json::array({step.token})},
                          {"stop", false},
                          {"tokens_predicted", choice.tokens},
                          {"tokens_evaluated", choice.prompt_tokens}};
      send("data: " + with_probabilities(chunk, choice) + "\n\n");
    }
  }

  [[nodiscard]] Json token_json(Token token, std::string_view bytes, double logprob) const {
    Json entry = openai::token_json(bytes, logprob);
    entry["id"] = token;
    if (options_.has_policy_probabilities) {
      entry.erase("logprob");
      entry["prob"] = std::exp(logprob);
    }
    return entry;
  }

  [[nodiscard]] Json scores_json(Token token, const TokenRecord& record) const {
    const bool is_policy = options_.has_policy_probabilities;
    const TokenScores& scores = is_policy ? record.policy : record.raw;
    Json entry = token_json(token, record.bytes, scores.logprob);
    Json& top = entry[is_policy ? "top_probs" : "top_logprobs"] = Json::array();
    for (const Alternative& other : scores.alternatives) {
      top.push_back(token_json(other.token, other.bytes, other.logprob));
    }
    return entry;
  }

  Json final_json(std::size_t index, const Reply& reply) {
    const Service& service = context_->service;
    Json result = result_json(service, reply, index);
    result["content"] = std::exchange(choices_[index].text, {});
    result["tokens"] = options_.returns_tokens && !streams() ? Json(reply.tokens) : Json::array();
    result["stopping_word"] = reply.stop_string;
    result["model"] = service.options.model_name;
    result["generation_settings"].update(params_);
    return only(std::move(result), options_.paths, context_->body);
  }

  static std::string with_probabilities(const Json& object, Choice& choice) {
    return choice.probabilities.empty()
               ? json::dump(object)
               : with_member(object, kProbabilities,
                             "[" + std::exchange(choice.probabilities, {}) + "]");
  }

  RequestContext* context_;
  CompletionOptions options_;
  bool lists_probabilities_ = true;
  Json params_;
  std::vector<Choice> choices_;
};

void read_probabilities(RequestBody& body) {
  body.read_alias("logprobs", "n_probs");
  if (const std::size_t count = body.count("n_probs", 0, kMaxAlternatives).value_or(0); count > 0) {
    body.translate("n_probs", "logprob_level", "tokens");
    body.translate("n_probs", "top_logprobs", count);
  }
}

// Some presets send an empty schema beside their grammar, and llama.cpp then reads only that.
void drop_empty_schema(RequestBody& body) {
  const OrderedJson* schema = body.take("json_schema");
  if (schema != nullptr && *schema == OrderedJson::object() && body.has("grammar")) {
    body.take_out("json_schema");
  }
}

}  // namespace

HttpResponse completion(RequestContext& context) {
  RequestBody& body = context.body;
  read_probabilities(body);
  drop_empty_schema(body);
  GenerateRequest request;
  read_settings(context.reading(), request.options);
  const bool lists_scores = has_logprobs(context.service.policy, request.options);
  reveal_reasoning_by_default(context.service.policy, request.options);
  request.choices = read_choices(body);
  request.prompts = openai::take_prompts(body, request.choices);
  CompletionOptions options = {
      .streams = body.flag("stream").value_or(false),
      .returns_tokens = body.flag("return_tokens").value_or(false),
      .has_policy_probabilities = lists_scores && body.flag("post_sampling_probs").value_or(false),
      .paths = read_response_fields(body)};

  PreparedRequest prepared = prepare_request(context, std::move(request));
  auto writer = std::make_unique<CompletionWriter>(context, prepared, std::move(options));
  return respond(context, std::move(prepared), std::move(writer));
}

}  // namespace nextok::server::llama
