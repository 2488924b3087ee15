#include "chat/jinja/template.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "chat/jinja/render.h"
#include "chat/jinja/syntax.h"
#include "nextok/error.h"
#include "support/expect_error.h"
#include "support/random.h"

namespace nextok::chat {
namespace {

using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

const OrderedJson& user_data() {
  static const OrderedJson data = OrderedJson::parse(R"({
    "messages": [{"role": "user", "content": "Q@", "more": {"role": "Q"}}], "n": 3,
    "text": " é@q\nq, Q😀 ", "words": ["q", "@", ""], "nested": [[1, 2], ["@", null]],
    "record": {"@": 1.5, "items": "q"}, "people": [{"name": "Q", "age": 4, "pet": ["@"]}]})");
  return data;
}

// With data between ‹ and ›.
std::string shown(std::string_view source, const jinja::Limits& limits = {}) {
  std::string text;
  for (const Span& span :
       jinja::render(jinja::compile(source), {{"eos", "</s>"}}, user_data(), limits)) {
    text += span.is_data ? "‹" + span.text + "›" : span.text;
  }
  return text;
}

std::string times(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) {
    all += text;
  }
  return all;
}

testing::AssertionResult refuses(std::string_view source, std::string_view why,
                                 const jinja::Limits& limits = {}) {
  return test::throws<InputError>([&] { return shown(source, limits); }, {why});
}

TEST(Template, MarksFollowEachByte) {
  for (const auto& [source, expected] :
       Pairs{{"{{ messages[0].role }}{{ messages[0].more.role }}{{ eos }}", "user‹Q›</s>"},
             {"{{ (eos + x + eos)[3:7] }}{{ (x ~ 'a')[::-1] }}", ">‹Q@›<a‹@Q›"},
             {"{{ (' a' ~ x ~ ' ') | trim | upper }}{{ ('ß' ~ x).title() }}", "A‹Q@›Ss‹q@›"},
             {"{{ x.replace('@', eos) }}{{ 'a-b'.replace('-', x) }}", "‹Q›</s>a‹Q@›b"},
             {"{{ ('a' ~ x ~ 'b').split('@') | join('-') }}", "a‹Q›-b"},
             {"{{ x.partition('@')[1] }}{{ '<%s>' % x }}{{ '<{}>'.format(x) }}", "‹@›<‹Q@›><‹Q@›>"},
             {"{% macro m(a) %}<{{ a }}>{% endmacro %}{% set b %}{{ m(x) }}{% endset %}{{ b }}",
              "<‹Q@›>"},
             {"{{ [eos, x] | tojson }}{{ {x: eos} }}", R"(‹["›</s>‹", "Q@"]{'Q@': '›</s>‹'}›)"},
             {"{% for key in dict(**record) %}{{ key }},{% endfor %}", "‹@›,‹items›,"},
             {"{{ 1 + 1 }}{{ n + 1 }}{% for i in x %}{{ loop.index }}{% endfor %}", "2‹4›12"}}) {
    EXPECT_EQ(shown(std::string("{% set x = messages[0].content %}").append(source)), expected);
  }
}

TEST(Template, ErrorsNameTheLineAndTheConstruct) {
  for (const auto& [source, why] :
       Pairs{{"\n{% include 'a' %}", "line 2: the tag 'include' is not supported"},
             {"\n\n{{ 1 | wordwrap }}", "line 3: the filter 'wordwrap' is not supported"},
             {"{% if n %}\n{{ 1 is filter }}{% endif %}", "line 2: the test 'filter' is not"},
             {"{{ text.zfill(3) }}", "line 1: the method 'zfill' is not supported"},
             {"{% for a in words recursive %}{% endfor %}", "'recursive' loop is not supported"},
             {"{{ 2 ** 64 }}", "more than 64 bits is not supported"},
             {"{{ words.append(1) }}", "the method 'append'"},
             {"a\n{% for a in b %}\n\n", "line 2: the block that starts here lacks its 'endfor'"},
             {"{{ 1 +\n absent.a }}", "line 2: 'absent' is undefined"},
             {"{{ raise_exception('Roles\nalternate') }}", "line 1: Roles alternate"},
             {"{% set a = namespace() %}{% set a.b = [a] %}", "in a namespace is not supported"},
             {"\xff", "not UTF-8"}}) {
    EXPECT_TRUE(refuses(source, why)) << source;
  }
}

TEST(Template, ChecksItsVariables) {
  const Template echo("{{ a }}");
  const auto refused = [&](const OrderedJson& data, std::string_view why) {
    return test::throws<InputError>([&] { return echo.render({{"b", 1}}, data); }, {why});
  };
  EXPECT_TRUE(refused({{"b", 1}}, "'b' is given twice"));
  EXPECT_TRUE(refused({{"a", "\xc3"}}, "not UTF-8"));
  EXPECT_TRUE(refused(3, "must be an object"));
  EXPECT_TRUE(refused({{"a", OrderedJson::parse(times("[", 200) + times("]", 200))}}, "nesting"));
  EXPECT_TRUE(echo.render(nullptr, nullptr).empty());
}

TEST(Template, KnowsWhichVariablesItReads) {
  const Template source(
      "{% set own = 1 %}{% if a is defined %}{% set unread = own %}{% set b = b %}{% endif %}"
      "{% for item in [] %}{{ item.field }}{{ c }}{% endfor %} tools");
  for (const std::string_view name : {"a", "b", "c"}) {
    EXPECT_TRUE(source.reads(name)) << name;
  }
  for (const std::string_view name : {"own", "unread", "item", "field", "tools"}) {
    EXPECT_FALSE(source.reads(name)) << name;
  }
}

TEST(Template, KeepsItsLimits) {
  const std::string start = "{% set s = namespace(a=[1]) %}{% for i in range(9999) %}";
  EXPECT_TRUE(refuses(std::string(jinja::kMaxSourceBytes + 1, 'a'), "limit of 1048576 bytes"));
  EXPECT_TRUE(refuses("{{" + times("(", 9999), "nesting exceeds"));
  EXPECT_TRUE(refuses(times("{% if 1 %}", 9999), "nesting exceeds"));
  EXPECT_TRUE(refuses("{{ 1" + times("+1", 9999) + "}}", "an expression exceeds"));
  EXPECT_TRUE(refuses("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion exceeds"));
  EXPECT_TRUE(refuses("{{ 'ab' * 10 ** 12 }}", "limit of 134217728 bytes"));
  EXPECT_TRUE(refuses("{{ range(10 ** 12) }}", "limit of 100000 numbers"));
  EXPECT_TRUE(refuses(start + "{% set s.a = [s.a] %}{% endfor %}", "nesting of a value"));
  EXPECT_TRUE(refuses(start + "{% set s.a = s.a * 2 %}{% endfor %}", "memory", {.memory = 999999}));
  EXPECT_TRUE(refuses(start + "{{ range(999) | max }}{% endfor %}", "steps", {.steps = 999999}));
}

TEST(Template, AccumulatingTakesLinearWork) {
  EXPECT_EQ(shown("{% set s = namespace(a='', b=[]) %}{% for i in range(20000) %}"
                  "{% set s.a = s.a + text + eos %}{% set s.b = s.b[1:] + [i, i] %}{% endfor %}"
                  "{{ s.a | length }} {{ s.b | length }}",
                  {.steps = std::uint64_t{20000} * 60}),
            "‹300000› ‹20001›");
}

TEST(Template, ThreadsShareOne) {
  const Template shared("{% for i in range(300) %}{{ 'a' + 'b' + text }}{% endfor %}");
  const std::vector<Span> expected = shared.render(nullptr, user_data());
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] { EXPECT_EQ(shared.render(nullptr, user_data()), expected); });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
}

// A piece of the source from the edge of one word to that of another.
std::pair<std::size_t, std::size_t> piece_of(const std::string& source, test::Random& random) {
  const auto edge = [&](std::size_t from) {
    return std::min(source.find_first_of(" ()[],.|", from), source.size());
  };
  const std::size_t begin = edge(random.below(source.size() + 1));
  return {begin, edge(begin + random.below(random.one_in(4) ? 60 : 8)) - begin};
}

std::string mutant(const std::vector<std::string>& seeds, test::Random& random) {
  std::string source = seeds[random.below(seeds.size())];
  do {
    const auto [at, size] = piece_of(source, random);
    const std::string& other = seeds[random.below(seeds.size())];
    const auto [from, count] = piece_of(other, random);
    if (random.one_in(8)) {
      source.insert(random.below(source.size() + 1), 1, static_cast<char>(random.below(256)));
    } else if (random.one_in(3)) {
      source.insert(at, random.one_of({" * 99999", "[::-1]", " ~ text", "|list", "[-1]", " - 2**63",
                                       "|safe", " + words", "|string", "|sort", " or loop"}));
    } else {
      source.replace(at, size, other, from, count);
    }
  } while (random.one_in(3));
  return source;
}

// NEXTOK_FUZZ_ROUNDS makes it longer.
TEST(Template, MutantsRenderOrAreRefusedAndLeakNoData) {
  std::vector<std::string> seeds;
  std::ifstream snippets(NEXTOK_TEST_FOLDER "/snippets.txt");
  for (std::string line; std::getline(snippets, line);) {
    seeds.push_back(line);
  }
  ASSERT_FALSE(seeds.empty());
  const char* asked = std::getenv("NEXTOK_FUZZ_ROUNDS");
  const int rounds = asked ? std::stoi(asked) : 10000;
  test::Random random(rounds);
  int rendered = 0;
  for (int i = 0; i < rounds; ++i) {
    const std::string source = mutant(seeds, random);
    try {
      for (const Span& span :
           jinja::render(jinja::compile(source), nullptr, user_data(), {20000, 1000000})) {
        ASSERT_TRUE(span.is_data || span.text.find("😀") == std::string::npos) << source;
        ASSERT_NO_THROW(OrderedJson(span.text).dump()) << source;  // Whole UTF-8 characters.
      }
      ++rendered;
    } catch (const InputError& error) {
      ASSERT_NO_THROW(OrderedJson(error.what()).dump()) << source;
    }
  }
  EXPECT_GT(rendered, rounds / 20);
}

}  // namespace
}  // namespace nextok::chat
