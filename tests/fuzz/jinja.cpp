// The input is a template, which is parsed and rendered.

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/utf8.h"
#include "chat/jinja/render.h"
#include "chat/jinja/syntax.h"
#include "fuzz/fuzz.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> templates = {
      "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content | trim }}{% endfor %}"};
  std::istringstream snippets(read_file(NEXTOK_TEST_FOLDER "/../chat/jinja/snippets.txt"));
  for (std::string line; std::getline(snippets, line);) {
    // Some of them are there to be refused.
    if (accepts(line)) {
      templates.push_back(line);
    }
  }
  return templates;
}

void run(std::string_view input) {
  static const auto data = chat::OrderedJson::parse(R"({
    "messages": [{"role": "user", "content": "Hi ☠"}], "n": 3, "text": " ǆa Σ ß'\n,☠😀 ",
    "words": ["b", "A", ""], "nested": [[1, 2], ["☠", null]], "record": {"b": 1.5, "items": "a"},
    "people": [{"name": "Bo", "age": 40, "pet": ["cat"]}, {"name": "Al", "age": 9}]})");
  // The usual limits allow seconds of work.
  constexpr chat::jinja::Limits kLimits = {.steps = 20'000, .memory = 1'000'000};
  const auto has_skull = [](std::string_view text) { return text.find("☠") != std::string::npos; };

  const auto program = chat::jinja::compile(input);
  const std::vector<chat::Span> spans = chat::jinja::render(program, nullptr, data, kLimits);
  std::string text;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    require(!spans[i].text.empty() && base::is_utf8(spans[i].text), "a span is whole UTF-8");
    require(i == 0 || spans[i].is_data != spans[i - 1].is_data, "the marks of spans alternate");
    require(spans[i].is_data || !has_skull(spans[i].text) || has_skull(input),
            "the user's text never passes for the template's own");
    text += spans[i].text;
  }

  std::string trusted_text;
  for (const chat::Span& span : chat::jinja::render(program, data, nullptr, kLimits)) {
    trusted_text += span.text;
  }
  const bool reads_clock = input.find("strftime_now") != std::string_view::npos;
  require(reads_clock || trusted_text == text, "tracking the user's data does not change the text");
}

}  // namespace nextok::fuzz
