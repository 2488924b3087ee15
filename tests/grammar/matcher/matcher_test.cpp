// A Matcher's masks against its own steps, on a vocabulary whose tokens cross every kind of edge.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "chat/toy_templates.h"
#include "grammar/matcher/wordy_model.h"
#include "nextok/grammar.h"
#include "support/expect_error.h"

namespace nextok::test::picks {
namespace {

using Words = std::vector<std::uint32_t>;

const Vocabulary& edgy_vocabulary() {
  static const Vocabulary vocabulary = [] {
    std::vector<TokenInfo> tokens = {{"<end>", TokenKind::end}, {"<think>"}, {"</think>"}};
    for (int byte = 0; byte < 256; ++byte) {
      tokens.push_back({std::string(1, static_cast<char>(byte))});
    }
    tokens.push_back({std::string(40, 'a')});
    for (Random random(1); tokens.size() < 2600;) {
      std::string word;
      for (std::size_t size = 2 + random.below(4); size > 0; --size) {
        word += random.one_of(
            {"a",  "a",  "b",  "é", "\xC3", "\xA9", "1", " ", "\n",     "\\",       "n",
             "\"", "\"", ",",  ":", "[",    "]",    "{", "}", "\"a\":", "</think>", "\n</parameter",
             ">",  "'",  "<q", "=", ")"});
      }
      tokens.push_back({word});
    }
    return Vocabulary(tokens, {.markers = {"<think>", "</think>", "", ""}});
  }();
  return vocabulary;
}

const TokenIndex& edgy_index() {
  static const TokenIndex index(edgy_vocabulary());
  return index;
}

Words mask_of(Matcher& matcher) {
  Words mask(mask_words(edgy_vocabulary().size()));
  matcher.fill_mask(mask);
  return mask;
}

// Walks at random, with rollbacks. At each step, the mask must have just the tokens that advance.
void expect_exact_masks(Matcher& matcher, std::vector<Token> reply, Random& random, int steps) {
  const std::size_t start = reply.size();
  std::ranges::for_each(reply, [&](Token token) { matcher.advance(token); });
  for (int step = 0; step < steps; ++step) {
    const Words mask = mask_of(matcher);
    std::string text;
    std::ranges::for_each(reply, [&](Token token) { text += edgy_vocabulary().text(token); });
    std::vector<Token> allowed;
    for (Token token = 0; std::cmp_less(token, edgy_vocabulary().size()); ++token) {
      const bool advances = matcher.allows(token);
      ASSERT_EQ(allows(mask, static_cast<std::size_t>(token)), advances)
          << text << " then " << edgy_vocabulary().bytes(token);
      // Single bytes are most of what a string allows, and would hardly ever end it.
      allowed.insert(allowed.end(), static_cast<std::size_t>(advances) * (token > 258 ? 20 : 1),
                     token);
    }
    ASSERT_FALSE(allowed.empty()) << text;
    const Token token = allowed[random.below(allowed.size())];
    if (token == 0 || random.one_in(12)) {
      reply.resize(random.one_in(3)
                       ? start
                       : reply.size() - std::min(reply.size() - start, random.below(5)));
      matcher.rollback(reply.size());
    } else {
      matcher.advance(reply.emplace_back(token));
    }
  }
}

constexpr auto kSchemas = std::to_array<std::string_view>(
    {kSchema, R"({"items": {"pattern": "^[a-z1,]*$", "minLength": 4, "maxLength": 9}})",
     R"({"items": {"type": "string", "minLength": 2, "maxLength": 45}})",
     R"({"items": {"pattern": "^(aa|é\\n)+$", "minLength": 3, "maxLength": 6}, "type": "array"})",
     R"({"items": {"type": "string", "pattern": "^[ab]{1,2}$"}, "uniqueItems": true, "type": "array"})",
     R"({"items": {"type": ["integer", "string"], "maxLength": 1, "maximum": 11, "minimum": 1},
         "uniqueItems": true, "contains": {"const": 11}, "type": "array"})",
     R"({"items": {"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {"enum": [1, []]},
                   "type": "object"}, "uniqueItems": true, "type": "array"})",
     R"({"properties": {"a": {"const": 1}, "ab": {"const": ""}}, "propertyNames": {"maxLength": 2},
         "additionalProperties": {"type": "array", "maxItems": 0}, "type": "object"})",
     R"({"oneOf": [{"properties": {"a": {"type": "string"}}}, {"additionalProperties": {"const": 1}}]})"});

TEST(Matcher, MasksHaveJustTheTokensThatAdvance) {
  std::vector<Grammar> grammars = {Grammar::from_regex("([a-zé ]{3,50}1)+"),
                                   Grammar::from_regex(R"([^"]{0,35}"(ab)*)"),
                                   Grammar::from_gbnf(R"(root ::= [^\n]{3} "[" root? "]" [^a]*)")};
  for (const std::string_view schema : kSchemas) {
    grammars.push_back(Grammar::from_json_schema(schema));
    grammars.push_back(Grammar::from_json_schema(schema, true, true));
  }
  Random random(1);
  for (const Grammar& grammar : grammars) {
    Matcher matcher(grammar, edgy_index());
    expect_exact_masks(matcher, {}, random, 100);
  }
}

TEST(Matcher, MasksAreExactAroundReasoningAndCalls) {
  const auto request = json::parse_ordered(R"({"json_schema": {"items": {"type": "string"}},
      "tools": [{"function": {"name": "now", "parameters": {"properties": {"a": {"type": "string"},
        "b": {"type": ["array", "string", "integer"]}, "n": {"maxLength": 9, "type": "string"}},
        "additionalProperties": {"const": 1}}}}],
      "open_objects": true})");
  Random random(2);
  for (const auto& [source, starts] : std::vector<std::pair<std::string, std::vector<std::string>>>{
           {kBareTemplate, {"", R"({"name": "now", "parameters": {"a": ")"}},
           {kJsonTemplate, {"<tool_call>\n{\"name\": \"now\", \"arguments\": {"}},
           {kTaggedTemplate,
            {"<tool_call>\n<function=now><parameter=a>",
             "<tool_call>\n<function=now><parameter=b>"}},
           {kPythonTemplate, {"<tool_call>[now(", "<tool_call>[now(n='"}},
           {kBareKeysTemplate, {"<tool_call>call:now{", "<tool_call>call:now{a:<q>"}}}) {
    const chat::ConstraintFactory factory(edgy_vocabulary(),
                                          toy_model(source).renderer.found().format);
    std::vector<std::string> warnings;
    const auto make = factory.for_turn(request, {.tools = {{"now", {}}}}, warnings).constraints;
    for (const std::string& start : starts) {
      std::vector<Token> reply;
      for (const char byte : start) {
        reply.push_back(3 + static_cast<std::uint8_t>(byte));
      }
      expect_exact_masks(dynamic_cast<Matcher&>(*make().at(0)), reply, random, 100);
    }
  }
}

TEST(Matcher, AForkGoesItsOwnWayAndAnErrorChangesNothing) {
  const auto byte = [](char each) { return 3 + each; };
  Matcher matcher(Grammar::from_regex("abc(d|ee)"), edgy_index());
  EXPECT_EQ(matcher.forced_bytes(), "abc");
  for (const char each : {'a', 'b', 'c'}) {
    matcher.advance(byte(each));
  }
  const Words before = mask_of(matcher);
  const std::unique_ptr<Matcher> fork = matcher.fork();
  fork->advance(byte('e'));
  EXPECT_EQ(fork->forced_bytes(), "e");
  EXPECT_TRUE(throws<InputError>([&] { matcher.advance(byte('x')); }, {"forbids"}));
  EXPECT_TRUE(throws<InputError>([&] { matcher.advance(0); }, {"forbids"}));
  EXPECT_TRUE(throws<InputError>([&] { matcher.advance(1'000'000); }, {"1000000"}));
  EXPECT_TRUE(throws<InputError>([&] { matcher.rollback(4); }, {"cannot keep 4"}));
  EXPECT_TRUE(throws<InputError>([&] { matcher.fill_mask({}); }, {"needs 82 words"}));
  EXPECT_EQ(mask_of(matcher), before);
  matcher.advance(byte('d'));
  EXPECT_TRUE(matcher.is_complete());
  EXPECT_FALSE(fork->is_complete());
}

TEST(Matcher, ALongReplyFreesWhatItNoLongerNeedsAndCanStillGoBack) {
  std::string variants;
  for (int tag = 6; tag < 8; ++tag) {
    variants +=
        fmt::format(R"({{"properties": {{"tag": {{"const": {}}}}}, "required": ["tag"]}},)", tag);
  }
  const Grammar grammar = Grammar::from_json_schema(
      R"({"uniqueItems": true, "items": {"anyOf": [)" + variants + R"({"type": "integer"}]}})",
      true, true);
  std::string text = "[";
  for (int item = 0; item < 4500; ++item) {
    text +=
        item % 100 == 10 ? fmt::format(R"({{"a":[{}],"tag":7}},)", item) : fmt::format("{},", item);
  }
  EXPECT_TRUE(grammar.accepts(text + R"({"tag":7,"a":[1]}])"));
  EXPECT_FALSE(grammar.accepts(text + R"({"tag":7,"a":[10]}])"));

  Matcher matcher(grammar, edgy_index());
  const auto feed = [&](std::string_view bytes) {
    std::ranges::for_each(bytes, [&](char byte) { matcher.advance(3 + byte); });
  };
  feed(std::string_view(text).substr(0, 4000));
  const Words early = mask_of(matcher);
  for (std::size_t at = 4000; at < text.size(); at += 50) {
    feed(std::string_view(text).substr(at, 50));
    matcher.rollback(at);  // As rejected drafts are.
    feed(std::string_view(text).substr(at, 50));
  }
  feed("11");
  EXPECT_FALSE(matcher.allows(3 + ']'));
  matcher.rollback(4000);
  EXPECT_EQ(mask_of(matcher), early);
}

TEST(Matcher, AGrammarThatIsSlowOnEveryTokenFails) {
  std::string patterns;
  for (int each = 0; each < 900; ++each) {
    patterns += fmt::format(R"({{"pattern": "^([^\\u{:x}]{{40}})*$"}},)", 0x4E00 + each);
  }
  Matcher matcher(Grammar::from_json_schema(R"({"anyOf": [)" + patterns + "false]}"), edgy_index());
  matcher.advance(3 + '"');
  const auto follow = [&] {
    for (int step = 0; step < 40; ++step) {
      mask_of(matcher);
      matcher.advance(3 + 'a');
    }
  };
  EXPECT_TRUE(throws<InputError>(follow, {"too much work"}));
}

TEST(Matcher, ThreadsShareAGrammarAndAnIndex) {
  for (const Grammar& grammar :
       {Grammar::from_json_schema(kSchema), Grammar::from_gbnf(R"(root ::= [^\n]{9} root?)")}) {
    const auto masks_of_a_walk = [&](const TokenIndex& index) {
      Matcher matcher(grammar, index);
      Random random(3);
      std::vector<Words> masks;
      while (masks.size() < 40 && !matcher.is_complete()) {
        const Words& mask = masks.emplace_back(mask_of(matcher));
        std::size_t token = random.below(edgy_vocabulary().size());
        while (!allows(mask, token)) {
          token = (token + 1) % edgy_vocabulary().size();
        }
        matcher.advance(static_cast<Token>(token));
      }
      return masks;
    };
    const TokenIndex shared(edgy_vocabulary());
    std::array<std::vector<Words>, 4> results;
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (std::vector<Words>& result : results) {
      threads.emplace_back([&] { result = masks_of_a_walk(shared); });
    }
    std::ranges::for_each(threads, &std::thread::join);
    for (const std::vector<Words>& result : results) {
      EXPECT_EQ(result, masks_of_a_walk(TokenIndex(edgy_vocabulary())));
    }
  }
}

}  // namespace
}  // namespace nextok::test::picks
