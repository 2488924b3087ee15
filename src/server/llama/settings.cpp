#include "server/llama/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "server/limits.h"

namespace nextok::server::llama {
namespace {

// Each of its names, and nextok's.
constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"n_predict", "max_tokens"},
    {"repeat_last_n", "repetition_window"},
});

// There, one window serves all three penalties, and each counts the prompt.
void share_penalty_window(RequestBody& body) {
  const auto is_on = [&](std::string_view key) {
    const OrderedJson* value = body.take(key);
    return value != nullptr && *value != 0;
  };
  const OrderedJson* window = body.take("repeat_last_n");
  if (window != nullptr && (is_on("presence_penalty") || is_on("frequency_penalty")) &&
      body.take("penalty_window") == nullptr && body.take("penalize_prompt") == nullptr) {
    body.translate("repeat_last_n", "penalty_window", *window);
    body.imply("penalize_prompt", *window != 0);
  }
}

// A form with an empty box sends an empty string.
void drop_empty_stops(RequestBody& body) {
  OrderedJson* stop = body.take("stop");
  if (stop != nullptr && stop->is_array()) {
    std::erase(stop->get_ref<OrderedJson::array_t&>(), "");
  } else if (stop != nullptr && stop->is_string() && stop->get_ref<const std::string&>().empty()) {
    *stop = OrderedJson::array();
  }
}

// Digits are an id, since the keys of an object can only be strings.
bool is_text(const OrderedJson& key) {
  return key.is_string() &&
         key.get_ref<const std::string&>().find_first_not_of("-0123456789") != std::string::npos;
}

// The entries of logit_bias as pairs, or nothing unless it has a text in place of an id.
OrderedJson::array_t pairs_with_text(const OrderedJson& biases) {
  OrderedJson::array_t pairs;
  if (biases.is_object()) {
    const auto& members = biases.get_ref<const OrderedJson::object_t&>();
    if (std::ranges::any_of(members, [](const auto& member) { return is_text(member.first); })) {
      for (const auto& [key, bias] : members) {
        pairs.push_back(OrderedJson::array({key, bias}));
      }
    }
  } else if (biases.is_array() && std::any_of(biases.begin(), biases.end(), [](const auto& pair) {
               return pair.is_array() && pair.size() == 2 && is_text(pair[0]);
             })) {
    pairs = biases.get<OrderedJson::array_t>();
  }
  return pairs;
}

// A text stands for each of its tokens. The biases of a token add up, and a ban outweighs them.
void tokenize_biases(const ReadContext& context) {
  OrderedJson* given = context.body.take("logit_bias");
  OrderedJson::array_t pairs = given != nullptr ? pairs_with_text(*given) : OrderedJson::array_t();
  if (pairs.empty()) {
    return;
  }
  const TokenizeOptions as_typed = {.add_bos = false, .parse_special = true};
  std::map<Token, double> sums;
  std::size_t bytes = 0;
  for (OrderedJson& pair : pairs) {
    std::vector<Token> tokens;
    if (pair.is_array() && pair.size() == 2 && is_text(pair[0])) {
      const auto& text = pair[0].get_ref<const std::string&>();
      bytes += text.size();
      if (bytes > kMaxBiasTextBytes) {
        throw InputError("logit_bias", fmt::format("logit_bias has more than {} KiB of text",
                                                   kMaxBiasTextBytes >> 10U));
      }
      tokens = context.engine.tokenize(text, as_typed);
      if (tokens.empty()) {
        json::refuse({"logit_bias", "for a text that has tokens"}, text);
      }
      pair[0] = tokens.front();
    }
    std::vector<TokenBias> read;
    json::read(Json::array({pair}), {"logit_bias", ""}, read);
    const auto [first, bias] = read.front();
    tokens.resize(std::max<std::size_t>(tokens.size(), 1), first);
    for (const Token token : tokens) {
      sums[token] += bias == kBanBias ? -HUGE_VAL : bias;
    }
  }
  *given = OrderedJson::array();
  for (const auto& [token, sum] : sums) {
    given->push_back(OrderedJson::array({token, std::clamp<double>(sum, kBanBias, -kBanBias)}));
  }
}

}  // namespace

void translate_settings(const ReadContext& context) {
  RequestBody& body = context.body;
  // -2 asks for a reply that ends with the context, as every reply does here.
  if (OrderedJson* tokens = body.take("n_predict"); tokens != nullptr && *tokens == -2) {
    *tokens = -1;
  }
  share_penalty_window(body);
  for (const auto& [alias, name] : kNames) {
    body.read_alias(alias, name);
  }
  drop_empty_stops(body);
  tokenize_biases(context);
}

Json params_json(const ReplySettings& settings) {
  Json params = Json::object();
  ReplySettings::for_each_option(
      [&]<class Part, class Value>(const auto& setting, Value Part::* field) {
        if constexpr (std::is_arithmetic_v<Value>) {
          params[setting.alias.empty() ? setting.name : setting.alias] = settings.get(field);
        }
      });
  for (const auto& [alias, name] : kNames) {
    params[alias] = Json(params[name]);
  }
  const std::optional<std::uint64_t> seed = settings.get(&SamplingSettings::seed);
  params["seed"] = seed ? Json(*seed) : Json(-1);
  return params;
}

}  // namespace nextok::server::llama
