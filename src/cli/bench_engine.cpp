#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "bench/clients.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/files/text_input.h"
#include "cli/flags/engine_options.h"
#include "engine/prompt/prompt.h"
#include "json/settings.h"

namespace nextok::cli {
namespace {

Request request_of_line(const engine::Model& model, const std::string& line,
                        std::vector<std::string>& warnings) {
  constexpr std::array<std::string_view, 1> kOtherKeys = {"prompt"};
  const json::Json given = json::parse(line);
  json::check_keys(given, json::Scope::reply, kOtherKeys);
  if (!given.contains("prompt") || !given["prompt"].is_string()) {
    throw InputError("prompt must be a string");
  }
  const json::Resolved settings =
      json::resolve({.request = &given, .model = &model.card().settings});
  const engine::Prompt prompt = engine::raw_prompt(model, given["prompt"].get<std::string>());
  warnings.insert(warnings.end(), settings.warnings.begin(), settings.warnings.end());
  warnings.insert(warnings.end(), prompt.warnings.begin(), prompt.warnings.end());
  return {.prompt = prompt.tokens, .sampling = settings.sampling, .settings = settings.decoding};
}

}  // namespace

ExitStatus run(const BenchEngineArguments& arguments) {
  std::istringstream lines(read_text(arguments.requests, "requests file"));
  std::vector<std::string> warnings;
  const auto model = std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings));
  std::vector<Request> requests;
  for (std::string line; std::getline(lines, line);) {
    try {
      requests.push_back(request_of_line(*model, line, warnings));
    } catch (const InputError& error) {
      throw InputError(fmt::format("request {}: {}", requests.size() + 1, error.what()));
    }
  }
  if (requests.empty()) {
    throw InputError("the requests file is empty");
  }

  const std::size_t clients = arguments.clients.value_or(kBenchClients);
  const Engine engine = open_engine(model, arguments.model, {.parallel = clients}, warnings);
  const bench::Figures figures = bench::time_clients(engine, requests, clients);
  std::ranges::for_each(std::set(warnings.begin(), warnings.end()), warn);
  log(engine.info().summary);
  print_figures(figures, arguments.json);
  return ExitStatus::done;
}

}  // namespace nextok::cli
