#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "decode/text/phrase_set.h"
#include "decode/window_models.h"
#include "support/expect_error.h"

namespace nextok::test::banned_strings_test {
namespace {

using Strings = std::vector<std::string>;

const Strings kSpellings = {"<end>", "a", "b", "c", " ", "ab", "bc", "ca", " a", "abc", "b c"};

// The best token at each position follows the script, and the others rank by falling id.
RowFunction scripted(std::size_t size, Tokens script) {
  return [size, script = std::move(script)](std::span<const Token> reply) {
    std::vector<float> row(size);
    for (std::size_t id = 0; id < size; ++id) {
      row[id] = static_cast<float>(id);
    }
    row[static_cast<std::size_t>(reply.size() < script.size() ? script[reply.size()] : 0)] = 1e4;
    return row;
  };
}

std::string text_of(const Strings& spellings, Tokens script, DecodeRequest request,
                    const VocabularyOptions& options = {}) {
  request.vocabulary = vocabulary_of(spellings, options);
  heal(request);
  return ToyTarget(scripted(spellings.size(), std::move(script)), true).run(request, {}).text;
}

std::string random_text(Random& random, std::size_t size) {
  std::string text;
  while (text.size() < size) {
    text += random.one_of({'a', 'b', 'c', ' '});
  }
  return text;
}

TEST(PhraseSet, FindsWhatAPlainSearchDoes) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    Strings phrases(1 + random.below(12));
    std::ranges::generate(phrases, [&] { return random_text(random, 1 + random.below(5)); });
    const decoding::PhraseSet set(phrases);
    decoding::PhraseSet::State state = 0;
    std::string text;
    for (const char byte : random_text(random, 40)) {
      state = set.next(state, byte);
      text += byte;
      std::size_t found = 0;
      std::size_t pending = 0;
      for (const std::string& phrase : phrases) {
        found = text.ends_with(phrase) ? std::max(found, phrase.size()) : found;
        for (std::size_t size = pending + 1; size <= phrase.size(); ++size) {
          pending = text.ends_with(phrase.substr(0, size)) ? size : pending;
        }
      }
      ASSERT_EQ(set.found(state), text.substr(text.size() - found));
      ASSERT_EQ(set.pending(state), pending);
    }
  }
}

TEST(BannedStrings, TheTokenIsForbiddenWhereThePhraseBeganAndNowhereElse) {
  const Strings spellings = {"<end>", " we", " del", "ve", "ay", " dig"};
  const DecodeRequest request = {.settings = {.banned_strings = {"delve"}}};
  EXPECT_EQ(text_of(spellings, {1, 2, 3, 2, 4}, request), " we digve delay");
  EXPECT_EQ(text_of(spellings, {2, 3, 1}, request), " digve we") << "at the first token";
  EXPECT_EQ(text_of(spellings, {1, 2}, request), " we del") << "an end releases what is held";
}

TEST(BannedStrings, APhraseMayStartInTheTextThatHealingFinishes) {
  const Strings spellings = {"<end>", "we", " del", "ve", " delve", "ay"};
  DecodeRequest request = {.prompt = {1, 2}, .settings = {.banned_strings = {"we delve"}}};
  EXPECT_EQ(text_of(spellings, {3}, request), "ve");
  request.settings.token_healing = true;
  EXPECT_EQ(text_of(spellings, {4, 3}, request), "ay");
  request.settings.banned_strings = {"del"};
  EXPECT_EQ(text_of(spellings, {4}, request), "ve") << "what is typed cannot be banned";
}

TEST(BannedStrings, AMarkerOrControlTokenIsBannedOnlyWhole) {
  const Strings spellings = {"<end>", "<think>", "</think>", "think", "x"};
  const auto text = [&](const Strings& banned) {
    return text_of(spellings, {1, 3, 2}, {.settings = {.max_tokens = 5, .banned_strings = banned}},
                   {.markers = think_markers()});
  };
  EXPECT_EQ(text({"think", "end"}), "<think>x</think>");
  EXPECT_EQ(text({"<think>"}), "xthink</think>");
  EXPECT_EQ(text({"<end>"}), "<think>think</think>xx");
}

DecodeRequest random_request(Random& random) {
  DecodeRequest request = {
      .sampling = {.temperature = random.one_of({0.0, 1.0}),
                   .presence_penalty = 0.3,
                   .logit_bias = {{0, -4}},
                   .seed = random.bits(),
                   .draw = random.one_of({Draw::cdf, Draw::gumbel})},
      .settings = {.max_tokens = random.one_of({1, 5, 90}), .logprob_level = LogprobLevel::tokens},
      .vocabulary = vocabulary_of(kSpellings)};
  for (std::size_t count = 1 + random.below(6); count != 0; --count) {
    request.settings.banned_strings.push_back(random_text(random, 2 + random.below(5)));
  }
  if (random.one_in(3)) {
    request.settings.stop = {random_text(random, 4)};
  }
  if (random.one_in(3)) {
    request.constraints = {std::make_shared<NoRepeat>()};
  }
  return request;
}

TEST(BannedStrings, NoPhraseComesAndDraftsChangeNothing) {
  const RowFunction rows = [](auto reply) { return hashed_row(reply, kSpellings.size()); };
  int changed = 0;
  for (std::uint64_t round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    Random random(round);
    DecodeRequest request = random_request(random);
    const DecodeResult plain = ToyTarget(rows, true).run(request, {});
    for (const std::string& phrase : request.settings.banned_strings) {
      ASSERT_EQ(plain.text.find(phrase), std::string::npos) << phrase;
    }
    for (const DraftMode mode : {DraftMode::match, DraftMode::coupled, DraftMode::rejection}) {
      ToyTarget target(rows, random.one_in(2));
      const auto drafter = random.one_of<std::shared_ptr<Drafter>>(
          {nullptr, lookup_drafter(), std::make_shared<RowDrafter>(rows)});
      const DecodeResult drafted =
          target.run(request, {.drafter = drafter, .mode = mode, .tokens = 4, .adapts = false});
      ASSERT_EQ(drafted.tokens, plain.tokens);
      ASSERT_EQ(drafted.logprobs, plain.logprobs);
      ASSERT_EQ(drafted.warnings.size(), drafter && mode == DraftMode::rejection ? 1U : 0U);
      ASSERT_EQ(target.cache,
                Tokens(plain.tokens.begin(), plain.tokens.end() - (plain.end_token ? 0 : 1)));
      ASSERT_EQ(drafted.consumed, target.cache.size());
    }
    const Strings banned = std::exchange(request.settings.banned_strings, {"abc abc abc abc!"});
    const DecodeResult unmatched = ToyTarget(rows, true).run(request, {});
    request.settings.banned_strings.clear();
    ASSERT_EQ(unmatched.tokens, ToyTarget(rows, true).run(request, {}).tokens);
    changed += unmatched.tokens != plain.tokens ? 1 : 0;
  }
  EXPECT_GT(changed, 75);
}

TEST(BannedStrings, ARecurrentModelEvaluatesLittleAgain) {
  // Every token may start a phrase, so one is always held.
  const DecodeRequest request = {
      .sampling = {.temperature = 1, .logit_bias = {{0, -100}}, .seed = 1},
      .settings = {.max_tokens = 1000, .banned_strings = {"a!", "b!", "c!", " !", "ab ab"}},
      .vocabulary = vocabulary_of(kSpellings)};
  std::size_t evaluated = 0;
  const RowFunction rows = [&](auto reply) {
    ++evaluated;
    return hashed_row(reply, kSpellings.size());
  };
  EXPECT_EQ(ToyTarget(rows, false).run(request, {}).tokens.size(), 1000U);
  EXPECT_GT(evaluated, 1100U);
  EXPECT_LT(evaluated, 2500U);
}

TEST(BannedStrings, ARetryDrawsFromWhatIsLeftInProportion) {
  const RowFunction rows = [](auto /*reply*/) {
    return std::vector<float>{-100, std::log(0.6F), std::log(0.3F), std::log(0.1F)};
  };
  int last = 0;
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    const DecodeRequest request = {.sampling = {.temperature = 1, .seed = seed},
                                   .settings = {.max_tokens = 1, .banned_strings = {"a"}},
                                   .vocabulary = letters(4)};
    last += ToyTarget(rows, true).run(request, {}).text == "c" ? 1 : 0;
  }
  EXPECT_NEAR(last / 4000.0, 0.25, 0.03);
}

TEST(BannedStrings, RunningOutOfTokensOrRetriesIsAnError) {
  const DecodeRequest request = {.settings = {.min_tokens = 2, .banned_strings = {"aa", "b"}}};
  EXPECT_TRUE(throws<LogitsError>([&] { return text_of({"<end>", "a", "b"}, {1, 1}, request); },
                                  {"banned_strings leaves no token", "token 1", "'b'"}));
  Strings many(2000, "b");
  EXPECT_TRUE(throws<LogitsError>([&] { return text_of(many, {1}, request); },
                                  {"banned_strings gives up after 1000 retries"}));
}

TEST(BannedStrings, ALoopThatCannotGoBackRefusesThem) {
  DecodeRequest request = {.settings = {.banned_strings = {"ab"}}, .vocabulary = letters(4)};
  EXPECT_TRUE(throws<SettingError>([&] { return decode_inline(HashedModel(4), request); },
                                   {"banned_strings", "decode_speculative"}));
  const std::vector<float> row = {0, 1, 0, 0};
  const Logits logits(row);
  Generation generation(request);
  generation.step({&logits, 1});
  EXPECT_EQ(generation.held_tokens(), 1U);
  EXPECT_TRUE(throws<SettingError>([&] { return generation.step({&logits, 1}); }, {"rewind()"}));
  EXPECT_EQ(generation.finish().text, "");

  request.settings.banned_strings = {""};
  EXPECT_TRUE(
      throws<SettingError>([&] { return Generation(request); }, {"banned_strings", "empty"}));
}

}  // namespace
}  // namespace nextok::test::banned_strings_test
