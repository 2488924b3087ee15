// chat_driver MODEL [TEMPLATE] answers each line of JSON with one. A line holds a `chat` request
// and perhaps `settings`; with no settings, nothing is generated.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "nextok/engine.h"
#include "nextok/json/options.h"

namespace {

using nextok::json::Json;

Json answer(const nextok::Engine& engine, const nextok::Chat& chat, const std::string& line) {
  const auto given = nextok::json::parse_ordered(line);
  nextok::ChatTurn turn = chat.turn_from_json(given.at("chat").dump());
  Json out = {{"prompt", turn.request.prompt}, {"warnings", turn.warnings}};
  const Json fields = nextok::json::parse(line);
  if (!fields.contains("settings")) {
    return out;
  }
  nextok::ReplySettings settings;
  nextok::json::read_options(fields["settings"], settings);
  turn.request.sampling = settings.part<nextok::SamplingSettings>();
  turn.request.settings = settings.part<nextok::DecodeSettings>();
  if (!fields.value("drafts", true)) {
    turn.request.draft = {.source = nextok::DraftSource::none};
  }
  nextok::ChatReader reader = turn.reader(turn.request.sampling->seed.value_or(0));
  const nextok::Reply reply = engine.generate(turn.request, [&](const nextok::Step& step) {
    reader.read(step);
    return true;
  });
  reader.finish();
  out.update({{"text", reply.text},
              {"finish_reason", to_string(reply.finish_reason)},
              {"drafted", reply.drafted},
              {"content", reader.message().content},
              {"reasoning", reader.message().reasoning_content},
              {"called_tools", reader.called_tools()},
              {"calls", Json::array()}});
  for (const nextok::ToolCall& call : reader.message().tool_calls) {
    out["calls"].push_back({{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
  }
  return out;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    return 2;
  }
  nextok::EngineOptions options = {.threads = 2, .parallel = 1};
  if (argc > 2) {
    options.chat_template = argv[2];
  }
  const nextok::Engine engine(argv[1], options);
  const nextok::Chat chat(engine);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << answer(engine, chat, line) << "\n";
    } catch (const nextok::InputError& error) {
      std::cout << Json{{"error", error.what()}} << "\n";
    }
  }
}
