#include "nextok/engine/complete.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test::complete_test {
namespace {

using Tokens = std::vector<Token>;

const Metadata kNoSpacePrefix = {{"tokenizer.ggml.add_space_prefix", false}};

// The middle marker is a space, which healing would take for the start of " a" if it were text.
constexpr Token kMiddle = kFirstByte + ' ';
const Metadata kInfill = {{"tokenizer.ggml.add_space_prefix", false},
                          {"tokenizer.ggml.fim_pre_token_id", std::uint32_t{kThink}},
                          {"tokenizer.ggml.fim_suf_token_id", std::uint32_t{kPadding}},
                          {"tokenizer.ggml.fim_mid_token_id", std::uint32_t{kMiddle}}};

constexpr Token byte(char value) { return kFirstByte + static_cast<unsigned char>(value); }

Engine engine_of(const Metadata& metadata = {}, const std::string& architecture = "llama",
                 EngineOptions options = {}) {
  const TinyModel model(architecture, metadata);
  options.threads = 1;
  return Engine(model.path().string(), options);
}

// Random weights then write only small letters, one to a token.
CompleteOptions letters(std::size_t candidates = 1) {
  CompleteOptions options = {.candidates = candidates, .sampling = SamplingSettings()};
  for (Token token = byte('a'); token <= byte('z'); ++token) {
    options.sampling->logit_bias.push_back({token, token == byte('b') ? 0.0 : 50.0});
  }
  options.settings.max_tokens = 6;
  return options;
}

std::vector<std::string> texts_of(const Completion& completion) {
  std::vector<std::string> texts;
  std::ranges::transform(completion.candidates, std::back_inserter(texts), &Candidate::text);
  return texts;
}

TEST(Complete, TypedMarkersStayText) {
  const Engine engine = engine_of();
  const std::string text = "a<think>b</s><think><s>x";
  ASSERT_EQ(std::ranges::count(engine.tokenize(text, {.parse_special = true}), kThink), 2);
  const Completion completion = complete(engine, text, letters());
  std::string spelled;
  for (const Token token : std::span(completion.prompt).subspan(1)) {
    EXPECT_NE(token, kThink);
    spelled += engine.vocabulary().text(token);
  }
  EXPECT_EQ(spelled, " " + text) << "only the start gets the tokenizer's space";
  const StepCallback is_visible = [](const Step& step) {
    EXPECT_EQ(step.pieces.at(0).region, Region::visible);
    return true;
  };
  EXPECT_EQ(complete(engine, "a<think>x", letters(), is_visible).text().size(), 6U);
}

TEST(Complete, TheCaretsLineFollowsTheSuffixAndIsHealed) {
  const Engine engine = engine_of(kInfill);
  CompleteOptions options = letters();
  options.suffix = "z";
  EXPECT_EQ(complete(engine, "x\nb", options).prompt,
            (Tokens{kBos, kThink, byte('x'), byte('\n'), kPadding, byte('z'), kMiddle, kLetterB}));
  EXPECT_EQ(complete(engine, "x\n", options).text().size(), 6U) << "a marker is never healed";
  options.settings.token_healing = false;
  EXPECT_EQ(complete(engine, "xb", options).prompt,
            (Tokens{kBos, kThink, byte('x'), kLetterB, kPadding, byte('z'), kMiddle}));

  options.suffix = "<think>";
  EXPECT_EQ(std::ranges::count(complete(engine, "<think>", options).prompt, kThink), 1);
  EXPECT_TRUE(throws<InputError>([&] { return complete(engine_of(), "x", options); },
                                 {"suffix", "fill-in-the-middle"}));
}

TEST(Complete, SnippetsComeFirstWithTheModelsOwnSeparator) {
  CompleteOptions options = letters();
  options.snippets = {{"f", "y"}};
  const Token line = byte('\n');
  EXPECT_EQ(complete(engine_of(kInfill), "x", options).prompt,
            (Tokens{kBos, byte('y'), line, line, byte('x')}));
  Metadata metadata = kInfill;
  metadata["tokenizer.ggml.fim_sep_token_id"] = std::uint32_t{byte('#')};
  const Tokens prompt = complete(engine_of(metadata), "x", options).prompt;
  EXPECT_EQ(Tokens(prompt.begin(), prompt.begin() + 6),
            (Tokens{kBos, byte('#'), byte('f'), line, byte('y'), byte('#')}));
}

TEST(Complete, ACutCharacterIsFinished) {
  const Engine engine = engine_of(kInfill);
  for (const bool has_suffix : {false, true}) {
    CompleteOptions options = letters();
    options.suffix = has_suffix ? std::optional("z") : std::nullopt;
    options.settings.max_tokens = 1;
    options.sampling->logit_bias = {{byte('\x82'), 100}};
    const Candidate candidate = complete(engine, "x\xE2\x82", options).candidates.at(0);
    EXPECT_EQ(candidate.text, "\x82");
    EXPECT_EQ(candidate.reply.text, "\xE2\x82\x82");
    EXPECT_EQ(candidate.reply.replaced_bytes, 2U);
  }
}

TEST(Complete, ACutCharacterThatIsNotFinishedGetsNothing) {
  const Engine engine = engine_of();
  for (const std::int64_t max_tokens : {1, 2, 6}) {
    CompleteOptions options = letters();
    options.settings.max_tokens = max_tokens;
    const Candidate candidate = complete(engine, "x\xE2\x82", options).candidates.at(0);
    EXPECT_EQ(candidate.text, "") << max_tokens;
    EXPECT_EQ(candidate.confidence, 0);
  }
}

TEST(Complete, BytesThatNormalizingReplacesAreNotCalledLost) {
  const Engine engine = engine_of({{"nextok.tokenizer.normalizer", "nfc"}});
  EXPECT_EQ(complete(engine, "cafe\u0301 x", letters()).warnings, std::vector<std::string>());
}

TEST(Complete, CandidatesAreDistinctRankedAndShareOnePrefill) {
  const std::string text(200, 'x');
  for (const char* architecture : {"llama", "gemma2", "mamba"}) {
    if (!has_llama_cpp() && std::string_view(architecture) != "llama") {
      continue;
    }
    const Engine engine = engine_of({}, architecture, {.draft = {.source = DraftSource::none}});
    const Completion four = complete(engine, text, letters(4));
    const std::vector<std::string> texts = texts_of(four);
    EXPECT_EQ(std::set(texts.begin(), texts.end()).size(), 4U) << architecture;
    EXPECT_TRUE(std::ranges::is_sorted(four.candidates, std::greater(), &Candidate::confidence));
    EXPECT_LT(engine.counters().evaluated_tokens, four.prompt.size() + 60) << architecture;
    EXPECT_EQ(std::ranges::count(texts, complete(engine, text, letters()).text()), 1);
  }
}

TEST(Complete, CandidatesAreDecodedAsABatch) {
  const Engine engine = engine_of({}, "llama", {.draft = {.source = DraftSource::none}});
  CompleteOptions options = letters(4);
  options.settings.max_tokens = 30;
  ASSERT_EQ(complete(engine, "x", options).candidates.size(), 4U);
  EXPECT_LE(engine.counters().steps, 32U);
}

TEST(Complete, CandidatesDependOnTheSeedAndNotOnDraftsOrCaches) {
  CompleteOptions options = letters(4);
  options.sampling->temperature = 1;
  options.sampling->seed = 7;
  options.draft = {.source = DraftSource::none};
  const std::string text = "xyzxyzxyzxyz";
  const Engine engine = engine_of();
  const std::vector<std::string> texts = texts_of(complete(engine, text, options));
  EXPECT_EQ(texts.size(), 4U);
  options.draft = {.source = DraftSource::lookup, .adapts = false};
  EXPECT_EQ(texts_of(complete(engine, text, options)), texts);
  EXPECT_EQ(texts_of(complete(engine_of({}, "llama", {.parallel = 1}), text, options)), texts);
  options.sampling->seed = 8;
  EXPECT_NE(texts_of(complete(engine, text, options)), texts);
}

TEST(Complete, ThereAreFewerCandidatesWhereThereAreNoMore) {
  CompleteOptions options = letters(4);
  options.settings.max_tokens = 1;
  options.sampling->logit_bias.clear();
  for (Token token = 0; token < kTinyVocabulary; ++token) {
    if (token != kLetterB && token != byte('b') && token != byte('c') && token != byte('\n')) {
      options.sampling->banned_tokens.push_back(token);
    }
  }
  const std::vector<std::string> texts = texts_of(complete(engine_of(), "x", options));
  EXPECT_EQ(std::multiset(texts.begin(), texts.end()), (std::multiset<std::string>{"b", "c"}));
}

// Words of a few letters.
CompleteOptions words(std::size_t candidates, std::uint64_t seed) {
  CompleteOptions options = {.candidates = candidates,
                             .sampling = SamplingSettings{.temperature = 2, .seed = seed}};
  for (const char each : std::string_view("xyz ,")) {
    options.sampling->logit_bias.push_back({byte(each), 50});
  }
  return options;
}

TEST(Complete, FirstWordsDifferAndNoneIsBanned) {
  const Engine engine = engine_of();
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    CompleteOptions options = words(4, seed);
    options.settings.banned_strings = {"y", "zx"};
    const Completion completion = complete(engine, "q", options);
    std::set<std::string> firsts;
    for (const Candidate& candidate : completion.candidates) {
      const std::string& first = candidate.words.at(0).text;
      firsts.insert(first.substr(first.find_first_not_of(" ,")));
      std::string joined;
      std::ranges::for_each(candidate.words, [&](const Word& word) { joined += word.text; });
      EXPECT_EQ(joined, candidate.text);
      EXPECT_TRUE(std::ranges::is_sorted(candidate.words, std::greater(), &Word::confidence));
      EXPECT_EQ(joined.find('y'), std::string::npos);
      EXPECT_EQ(joined.find("zx"), std::string::npos);
    }
    EXPECT_EQ(firsts.size(), completion.candidates.size());
    EXPECT_GE(firsts.size(), 2U);
  }
}

TEST(Complete, MinConfidenceWithholdsAndStopsDecoding) {
  const Engine engine = engine_of();
  CompleteOptions options = words(4, 1);
  const Completion all = complete(engine, "q", options);
  ASSERT_EQ(all.candidates.size(), 4U);
  options.min_confidence = all.candidates[1].confidence;
  const Completion some = complete(engine, "q", options);
  EXPECT_EQ(some.withheld.size(), 2U);
  EXPECT_EQ(some.candidates.at(1).text, all.candidates[1].words.at(0).text);
  EXPECT_LT(some.candidates[1].reply.tokens.size(), all.candidates[1].reply.tokens.size());
  options.min_confidence = 1;
  EXPECT_EQ(complete(engine, "q", options).text(), "");
}

TEST(Complete, ALongTextIsRefusedOrLosesItsStartInStrides) {
  const Engine engine = engine_of(kNoSpacePrefix, "llama", {.context = 64});
  std::string text;
  for (int index = 0; index < 99; ++index) {
    text += static_cast<char>('c' + index % 23);
  }
  CompleteOptions options = letters();
  EXPECT_TRUE(throws<InputError>([&] { return complete(engine, text, options); }, {"100", "64"}));
  options.keep_end = true;
  int cold = 0;
  for (int key = 0; key < 28; ++key) {
    text += static_cast<char>('c' + key % 19);
    const Completion completion = complete(engine, text, options);
    EXPECT_EQ(completion.prompt.front(), kBos);
    EXPECT_EQ(completion.prompt.back(), byte(text.back()));
    EXPECT_EQ(completion.text().size(), 6U);
    EXPECT_NE(completion.warnings.at(0).find("left out"), std::string::npos);
    cold += completion.candidates.at(0).reply.cached_tokens + 1 < completion.prompt.size() ? 1 : 0;
  }
  EXPECT_LE(cold, 3);
}

TEST(Complete, OfAHugeTextOnlyAnEndIsRead) {
  const Engine engine = engine_of(kNoSpacePrefix, "llama", {.context = 64});
  // The first byte would be refused if it were read, and the tail starts inside a character.
  std::string text =
      "\xFF" + std::string((1U << 17U) - 2, 'b') + "\u00E9" + std::string(1U << 17U, 'b');
  CompleteOptions options = letters();
  EXPECT_TRUE(throws<InputError>([&] { return complete(engine, text.substr(1), options); },
                                 {"at least", "64"}));
  options.keep_end = true;
  int cold = 0;
  for (const char key : std::string("cdefghij")) {
    text += key;
    const Completion completion = complete(engine, text, options);
    std::string spelled;
    for (const Token token : completion.prompt) {
      spelled += engine.vocabulary().text(token);
    }
    EXPECT_TRUE(spelled.size() > 32 && text.ends_with(spelled));
    EXPECT_TRUE(completion.warnings.at(0).starts_with("all but the last " +
                                                      std::to_string(spelled.size())));
    cold += completion.candidates.at(0).reply.cached_tokens + 1 < completion.prompt.size() ? 1 : 0;
  }
  EXPECT_LE(cold, 2);
}

TEST(Complete, ReplayedTokensSpendTheContextAndNotTheBudget) {
  const Engine engine = engine_of(kNoSpacePrefix, "llama", {.context = 8});
  CompleteOptions options = letters();
  options.sampling->logit_bias.push_back({byte('\xA9'), 100});
  options.settings.max_tokens = 5;
  const Completion fits = complete(engine, "x\xC3", options);
  EXPECT_EQ(fits.candidates.at(0).reply.tokens.size(), 6U);
  EXPECT_TRUE(fits.warnings.empty());

  options.settings.max_tokens = 6;
  const Completion full = complete(engine, "x\xC3", options);
  EXPECT_EQ(full.text(), fits.text());
  EXPECT_NE(full.warnings.at(0).find("is full"), std::string::npos);
}

TEST(Complete, CancellingLeavesTheEngineUsable) {
  const Engine engine = engine_of();
  for (const std::size_t candidates : {1U, 4U}) {
    CompleteOptions options = letters(candidates);
    const std::vector<std::string> texts = texts_of(complete(engine, "x", options));
    std::atomic<bool> stale = false;
    options.cancel = &stale;
    const StepCallback cancel = [&](const Step&) { return stale = true; };
    EXPECT_THROW(static_cast<void>(complete(engine, "x", options, cancel)), Cancelled);
    stale = false;
    EXPECT_EQ(texts_of(complete(engine, "x", options)), texts);
  }
}

TEST(Complete, TheCallbackFollowsTheFirstReplyAndMayEndIt) {
  const Engine engine = engine_of();
  const std::string whole = complete(engine, "x", letters()).text();
  for (const std::size_t size : {1U, 4U}) {
    std::string streamed;
    const StepCallback follow = [&](const Step& step) {
      streamed += step.text;
      return streamed.size() < size;
    };
    const std::vector<std::string> texts = texts_of(complete(engine, "x", letters(3), follow));
    EXPECT_EQ(streamed, whole.substr(0, size));
    EXPECT_EQ(std::ranges::count(texts, streamed), 1);
    EXPECT_EQ(texts.size(), 3U);
  }
}

TEST(Complete, BadInputIsNamed) {
  const Engine engine = engine_of({{"tokenizer.ggml.add_bos_token", false}});
  const auto refuses = [&](std::string_view text, const CompleteOptions& options,
                           std::string_view cause) {
    return throws<InputError>([&] { return complete(engine, text, options); }, {cause});
  };
  EXPECT_TRUE(refuses("", {}, "the text is empty"));
  EXPECT_TRUE(refuses("ab\xFF!", {}, "not UTF-8 near byte 2"));
  EXPECT_TRUE(refuses("a\xC3", {.settings = {}}, "needs token_healing"));
  EXPECT_TRUE(refuses("a", {.candidates = 0}, "candidates must be from 1 to 16, not 0"));
  EXPECT_TRUE(refuses("a", {.min_confidence = 1.5}, "min_confidence must be from 0 to 1, not 1.5"));
}

}  // namespace
}  // namespace nextok::test::complete_test
