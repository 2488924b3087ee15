#include <fmt/format.h>

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>
#include <sstream>
#include <vector>

#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "cli/files/text_input.h"
#include "nextok/json/options.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kDefaultClients = 8;

struct EngineArguments {
  cli::ModelArguments model;
  std::string requests;
  std::optional<std::size_t> clients;
  bool json = false;
};

Request request_of_line(const std::string& line, EngineFactory& engines) {
  const json::Json given = json::parse(line);
  json::check_keys<ReplySettings>(given, "a request", {"prompt"});
  if (!given.contains("prompt") || !given["prompt"].is_string()) {
    throw InputError("prompt must be a string");
  }
  ReplySettings settings;
  json::read_options(given, settings);
  GenerateRequest request = {.prompts = {RawPrompt{given["prompt"].get<std::string>()}}};
  request.options.fill_from(settings);
  PreparedRequest prepared = prepare(engines.model(), std::move(request), {.context = SIZE_MAX});
  engines.add_warnings(prepared.warnings);
  return std::move(prepared.request);
}

// Each client is a thread that sends the next request as soon as it has its last reply.
Figures time_clients(const Engine& engine, std::span<const Request> requests, std::size_t clients) {
  // Warms up: the first forward pass reads the weights from disk.
  engine.generate({.prompt = {0}, .settings = {.max_tokens = 2, .ignore_eos = true}});

  const EngineCounters before = engine.counters();
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> tokens = 0;
  const auto client = [&] {
    for (std::size_t index = next++; index < requests.size(); index = next++) {
      tokens += engine.generate(requests[index], [](const Step&) { return true; }).tokens.size();
    }
  };
  const double microseconds = microseconds_of([&] {
    std::vector<std::future<void>> threads(clients);
    for (std::future<void>& thread : threads) {
      thread = std::async(std::launch::async, client);
    }
    for (std::future<void>& thread : threads) {
      thread.get();
    }
  });
  const auto replied = static_cast<double>(tokens);
  return {{"reply tokens", replied, "tokens"},
          {"steps", static_cast<double>(engine.counters().steps - before.steps), "passes"},
          {"time", microseconds / 1e6, "s"},
          {"throughput", 1e6 * replied / microseconds, "tokens/s"}};
}

cli::ExitStatus run(const EngineArguments& arguments) {
  std::istringstream lines(cli::read_text(arguments.requests, "requests file"));
  EngineFactory engines(arguments.model);
  std::vector<Request> requests;
  for (std::string line; std::getline(lines, line);) {
    try {
      requests.push_back(request_of_line(line, engines));
    } catch (const InputError& error) {
      throw InputError(fmt::format("request {}: {}", requests.size() + 1, error.what()));
    }
  }
  if (requests.empty()) {
    throw InputError("the requests file is empty");
  }

  const std::size_t clients = arguments.clients.value_or(kDefaultClients);
  const Figures figures = time_clients(engines.open({.parallel = clients}), requests, clients);
  engines.log_warnings();
  engines.log_summary();
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_engine(cli::Command& bench) {
  cli::Command command = bench.subcommand("engine", "Throughput for several clients at once");
  auto& out = bind_benchmark<EngineArguments>(command);
  command
      .text("--requests", out.requests, "FILE",
            "Lines of JSON, each with a prompt and settings; - is standard input")
      .require();
  command.integer("--clients", out.clients, 1, 256,
                  fmt::format("Requests in flight, and batch size [default {}]", kDefaultClients));
  add_engine_flags(command, out.model);
}

}  // namespace nextok::bench
