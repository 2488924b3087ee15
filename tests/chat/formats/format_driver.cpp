// Runs replies through a template's format, for test_real_formats.py. Each line of input is JSON: a
// `template`, its `special` tokens and those of them that are `ends`, and `cases`. A case has a
// `request`, and either a `reply` as pairs of a text and whether it is a special token, or a `seed`
// for a random one.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "chat/replies.h"

namespace {

using nextok::json::Json, nextok::json::OrderedJson;
using nextok::test::ChatModel, nextok::test::Parsed;

Json message_json(const Parsed& parsed) {
  Json out = {{"content", parsed.message.content},
              {"reasoning", parsed.message.reasoning_content},
              {"called_tools", parsed.called_tools},
              {"warnings", parsed.warnings},
              {"calls", Json::array()}};
  for (const nextok::ToolCall& call : parsed.message.tool_calls) {
    out["calls"].push_back({call.name, call.arguments});
  }
  return out;
}

Json run(const ChatModel& model, const OrderedJson& job) {
  const ChatModel::Turn turn = model.turn(job["request"]);
  nextok::test::Random random(job.value("seed", 0U));
  const auto tokens_of = [&](std::size_t longest) {
    std::vector<nextok::Token> tokens;
    for (const OrderedJson& part : job["reply"]) {
      const auto text = part[0].get<std::string>();
      std::ranges::copy(
          part[1] == true ? std::vector{model.token(text)} : model.spell(text, longest),
          std::back_inserter(tokens));
    }
    return tokens;
  };
  const std::vector<nextok::Token> tokens =
      job.contains("reply") ? tokens_of(SIZE_MAX) : turn.random_reply(random, 3000);
  Json out = message_json(turn.read(tokens));
  out["text"] = turn.text(tokens);
  out["refused"] = turn.refused(tokens);
  out["regions"] = turn.text_by_region(tokens);
  if (job.contains("reply")) {
    out["bytewise"] = message_json(turn.read(tokens_of(1)));
    out["bytewise_refused"] = turn.refused(tokens_of(1));
  }
  for (const nextok::chat::Span& span : turn.prompt.spans) {
    out["prompt"].push_back({span.text, span.is_data});
  }
  out["prompt_warnings"] = turn.prompt.warnings;
  return out;
}

Json answer(const OrderedJson& line) {
  const ChatModel model({.source = line["template"].get<std::string>(),
                         .tokens = {{"bos_token", "<BOS>"}, {"eos_token", "<EOS>"}},
                         .special_tokens = {line["special"], line["ends"]}});
  Json out = {{"summary", model.renderer.found().summary}, {"pickable", Json::array()}};
  for (const std::string& text : line["special"].get<std::vector<std::string>>()) {
    if (model.vocabulary.kind(model.token(text)) == nextok::TokenKind::text) {
      out["pickable"].push_back(text);
    }
  }
  for (const OrderedJson& job : line["cases"]) {
    try {
      out["cases"].push_back(run(model, job));
    } catch (const nextok::Error& error) {
      out["cases"].push_back({{"error", error.what()}});
    }
  }
  return out;
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << nextok::json::dump(answer(nextok::json::parse_ordered(line))) << "\n";
  }
  return testing::Test::HasFailure() ? 1 : 0;
}
