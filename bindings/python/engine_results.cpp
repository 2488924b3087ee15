#include <chrono>

#include "bindings/python/engine.h"
#include "bindings/python/results.h"

namespace nextok::python {
namespace {

double milliseconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

nb::object reply_result(const Reply& reply) {
  nb::object made = to_result(reply);
  made.attr("choice") = reply.choice;
  made.attr("prompt_tokens") = reply.prompt_tokens;
  made.attr("cached_tokens") = reply.cached_tokens;
  made.attr("reasoning_tokens") = reply.reasoning_tokens;
  made.attr("dropped_tokens") = reply.dropped_tokens;
  made.attr("prefill_ms") = milliseconds(reply.prefill_time);
  made.attr("decode_ms") = milliseconds(reply.decode_time);
  if (reply.prompt_logprobs) {
    made.attr("prompt_logprobs") =
        to_list(*reply.prompt_logprobs, [](const TokenScores& each) { return to_result(each); });
  }
  return made;
}

nb::object step_result(const Step& step) {
  const auto piece_result = [](const StepText& piece) {
    return make_result("Piece", {{"text", to_str(piece.text)},
                                 {"region", to_str(to_string(piece.region))},
                                 {"is_marker", nb::bool_(piece.is_marker)}});
  };
  return make_result("Step",
                     {{"token", nb::int_(step.token)},
                      {"text", to_str(step.text)},
                      {"pieces", to_list(step.pieces, piece_result)},
                      {"ends", nb::bool_(step.ends)},
                      {"end_was_best", nb::bool_(step.end_was_best)},
                      {"record", to_result(step.record)},
                      {"finish_reason",
                       step.finish_reason ? to_str(to_string(*step.finish_reason)) : nb::none()}});
}

nb::object message_result(const ChatMessage& message) {
  nb::dict made = to_dict({{"role", to_str("assistant")}, {"content", to_str(message.content)}});
  if (!message.reasoning_content.empty()) {
    made["reasoning_content"] = to_str(message.reasoning_content);
  }
  if (!message.tool_calls.empty()) {
    made["tool_calls"] = to_list(message.tool_calls, [](const ToolCall& call) {
      return to_dict({{"id", to_str(call.id)},
                      {"type", to_str("function")},
                      {"function", to_dict({{"name", to_str(call.name)},
                                            {"arguments", to_str(call.arguments)}})}});
    });
  }
  return made;
}

nb::object completion_result(const Completion& completion) {
  const auto word_result = [](const Word& word) {
    return make_result("Word",
                       {{"text", to_str(word.text)}, {"confidence", nb::float_(word.confidence)}});
  };
  const auto convert = [&](const Candidate& candidate) {
    return make_result("Candidate", {{"text", to_str(candidate.text)},
                                     {"confidence", nb::float_(candidate.confidence)},
                                     {"words", to_list(candidate.words, word_result)},
                                     {"reply", reply_result(candidate.reply)}});
  };
  return make_result("Completion", {{"text", to_str(completion.text())},
                                    {"candidates", to_list(completion.candidates, convert)},
                                    {"withheld", to_list(completion.withheld, convert)},
                                    {"warnings", to_list(completion.warnings)}});
}

nb::object scores_result(const Scores& scores, std::span<const std::string> warnings) {
  const auto convert = [](const Score& score) {
    return make_result("Score", {{"text", to_str(score.text)},
                                 {"logprob", nb::float_(score.logprob)},
                                 {"probability", nb::float_(score.probability)},
                                 {"tokens", to_list(score.tokens)},
                                 {"token_logprobs", to_list(score.token_logprobs, [](double each) {
                                    return nb::float_(each);
                                  })}});
  };
  return make_result("Scores", {{"candidates", to_list(scores.candidates, convert)},
                                {"prompt_tokens", nb::int_(scores.prompt_tokens)},
                                {"cached_tokens", nb::int_(scores.cached_tokens)},
                                {"warnings", to_list(warnings)}});
}

}  // namespace nextok::python
