// For the Python tests. Each line of input is {"source", "cases": [{"trusted", "data"}...]}, and
// each line of output has, for each case, a list of [text, is_data] or the message of its error.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "chat/jinja/template.h"
#include "nextok/error.h"

namespace {

using nextok::chat::OrderedJson;
using nextok::chat::Template;

OrderedJson result_of(const Template& compiled, const OrderedJson& variables) {
  try {
    OrderedJson spans = OrderedJson::array();
    for (const auto& span : compiled.render(variables.at("trusted"), variables.at("data"))) {
      spans.push_back(OrderedJson::array({span.text, span.is_data}));
    }
    return spans;
  } catch (const nextok::InputError& error) {
    return error.what();
  }
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  OrderedJson cases;  // A line without any uses those of the line before.
  for (std::string line; std::getline(std::cin, line);) {
    OrderedJson job = OrderedJson::parse(line);
    if (job.contains("cases")) {
      cases = std::move(job["cases"]);
    }
    OrderedJson results = OrderedJson::array();
    try {
      const Template compiled(job.at("source").get_ref<const std::string&>());
      for (const OrderedJson& variables : cases) {
        results.push_back(result_of(compiled, variables));
      }
    } catch (const nextok::InputError& error) {
      results = OrderedJson(cases.size(), error.what());
    }
    std::cout << results << '\n';
  }
}
