// The input is JSON text, and then an object of settings.

#include "fuzz/fuzz.h"
#include "nextok/json/options.h"

namespace nextok::fuzz {
namespace {

json::OrderedJson reread(const json::Json& object) {
  json::check_keys<ReplySettings>(object, "the settings");
  ReplySettings settings;
  json::read_options(object, settings);
  settings.check();
  return json::write_given(settings);
}

}  // namespace

std::vector<std::string> seeds() {
  const json::Json report = json::report(ReplySettings());
  json::Json defaults;
  for (const auto& [name, entry] : report.items()) {
    defaults[name] = entry["value"];
  }
  return {json::dump(defaults),
          R"({"temperature": 5e-1, "seed": 7, "logit_bias": {"5": -1.5}, "stop": ["\u00e9\n"]})"};
}

void run(std::string_view input) {
  const json::Json value = json::parse(input);
  require(json::parse(json::dump(value)) == value, "a dump parses to the same value");
  require(json::parse(json::parse_ordered(input).dump()) == value, "the two parsers agree");
  const json::Json written = reread(value);
  require(json::Json(reread(written)) == written, "written settings read back the same");
}

}  // namespace nextok::fuzz
