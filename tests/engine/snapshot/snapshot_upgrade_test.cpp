#include <gtest/gtest.h>

#include <vector>

#include "decode/toy_models.h"
#include "engine/snapshot/snapshot.h"

namespace nextok::test {
namespace {

// A reply that version 1 saved, after a prompt that healing took "a" and "b" off.
engine::Transcript upgraded(const DecodeSettings& settings, const std::vector<Token>& reply) {
  engine::Transcript transcript = {
      .request = {.settings = settings,
                  .vocabulary = vocabulary_of({"<end>", "a", "b", "<think>", "</think>", "\n"},
                                              {.markers = think_markers()}),
                  .replay = std::vector<Token>{1, 2}}};
  for (const Token token : reply) {
    transcript.picks.push_back({.token = token});
  }
  engine::upgrade_from_version_1(transcript);
  return transcript;
}

// Whether each of its picks is allowed today, and the last ends it.
bool ends_at_last_pick(const engine::Transcript& transcript) {
  Tokens script;
  for (const Picked& picked : transcript.picks) {
    script.push_back(picked.token);
  }
  DecodeRequest request = transcript.request;
  request.max_reply_length = script.size() + 1;
  DecodeResult result = decode_inline(ScriptedModel(request.vocabulary.size(), script), request);
  if (result.end_token) {
    result.tokens.push_back(*result.end_token);
  }
  return result.tokens == script;
}

TEST(SnapshotUpgrade, AHealedReplyEndsWhereItDid) {
  EXPECT_TRUE(ends_at_last_pick(upgraded({.max_tokens = 3}, {1, 2, 1})));
  EXPECT_TRUE(ends_at_last_pick(upgraded({.min_tokens = 3}, {1, 2, 1, 0})));
  EXPECT_TRUE(upgraded({.max_tokens = 2}, {1, 2}).ended_early);
  EXPECT_FALSE(upgraded({.max_tokens = 3}, {1, 2}).ended_early);
}

TEST(SnapshotUpgrade, AReplyThatStoppedAfterItsReasoningStaysFinished) {
  EXPECT_TRUE(upgraded({.stop = {"\n\n"}}, {1, 2, 3, 4, 5, 5}).ended_early);
  EXPECT_TRUE(upgraded({.stop_at_line_break = true}, {1, 2, 3, 4, 5}).ended_early);
  EXPECT_FALSE(upgraded({.stop = {"\n\n"}}, {1, 2, 3, 5, 4, 5}).ended_early);
  EXPECT_FALSE(upgraded({.min_tokens = 6, .stop = {"\n\n"}}, {1, 2, 3, 4, 5, 5}).ended_early);
}

}  // namespace
}  // namespace nextok::test
