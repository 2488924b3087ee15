#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <string>

#include "nextok/engine.h"

namespace nextok::test {

inline testing::AssertionResult same_reply(const DecodeResult& got, const DecodeResult& wanted) {
  if (got.tokens != wanted.tokens || got.text != wanted.text) {
    return testing::AssertionFailure()
           << testing::PrintToString(got.tokens) << " '" << got.text << "' is not "
           << testing::PrintToString(wanted.tokens) << " '" << wanted.text << "'";
  }
  if (got.finish_reason != wanted.finish_reason) {
    return testing::AssertionFailure() << "it ends by " << to_string(got.finish_reason);
  }
  return got.logprobs == wanted.logprobs ? testing::AssertionSuccess()
                                         : testing::AssertionFailure() << "the logprobs differ";
}

// A sequence that has handed out this many tokens. Their text is added to `text`.
inline Sequence started(const Engine& engine, const Request& request, std::size_t tokens,
                        std::string* text = nullptr) {
  Sequence sequence = engine.sequence();
  sequence.feed(request);
  for (std::size_t count = 0; count < tokens; ++count) {
    const Step step = sequence.next().value();
    if (text != nullptr) {
      *text += step.text;
    }
  }
  return sequence;
}

inline StepCallback append_to(std::string& text) {
  return [&text](const Step& step) {
    text += step.text;
    return true;
  };
}

inline DraftOptions fixed_drafts(DraftSource source, std::size_t tokens = 3,
                                 DraftMode mode = DraftMode::match) {
  return {.source = source, .mode = mode, .tokens = tokens, .adapts = false};
}

}  // namespace nextok::test
