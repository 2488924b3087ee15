#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/chat_options.h"
#include "cli/commands.h"
#include "cli/engine_options.h"
#include "engine/batch.h"
#include "engine/chat.h"
#include "json/settings.h"
#include "nextok/sampling/sampler.h"
#include "server/server.h"

namespace nextok::cli {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> terminated{false};

// From now on the first SIGTERM asks for a clean end, and a second kills.
void handle_sigterm() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { terminated = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGTERM, &action, nullptr);
}

ExitStatus status_at_end() { return interrupt_flag() ? ExitStatus::interrupted : ExitStatus::done; }

// The usual limit of 256 or 1,024 is fewer than the server has connections.
void allow_many_sockets() {
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 8192));
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

server::ServerOptions options_of(const ServeArguments& arguments, const json::Json& settings) {
  std::filesystem::path model = arguments.model.source.model;
  if (std::error_code absent; std::filesystem::exists(model, absent)) {
    model = std::filesystem::absolute(model).lexically_normal();
    model = (model.has_filename() ? model : model.parent_path()).filename();
  }
  server::ServerOptions options = {.model_name = arguments.alias.value_or(model.string()),
                                   .settings = json::dump(settings),
                                   .chat_fields = turn_options(arguments.chat),
                                   .access = arguments.access,
                                   .state_dir = arguments.state_dir,
                                   .logs_requests = arguments.log_requests,
                                   .log = log};
  options.queue = arguments.queue.value_or(options.queue);
  if (const char* key = std::getenv("NEXTOK_API_KEY"); key != nullptr && !options.access.api_key) {
    options.access.api_key = key;
  }
  server::validate(options.access);
  if (std::error_code error; options.state_dir) {
    std::filesystem::create_directories(*options.state_dir, error);
    if (error) {
      throw InputError(fmt::format("cannot keep states in {:?}: {}", options.state_dir->string(),
                                   error.message()));
    }
  }
  return options;
}

// What they get wrong would otherwise fail every request.
void check_chat_flags(const std::shared_ptr<const engine::Model>& model,
                      const TemplateArguments& flags, std::vector<std::string>& warnings) {
  if (first_flag(flags).empty()) {
    return;
  }
  const engine::Chat chat(model);
  if (const std::string fields = turn_options(flags); fields != "{}") {
    const ChatMessage message = {.role = "user", .content = "Hello"};
    std::ranges::copy(chat.prepare({&message, 1}, fields).warnings, std::back_inserter(warnings));
  }
}

// A response may still be on its way. But a client that neither reads it nor finishes its request
// must not hold the process for long.
void stop_or_exit(server::HttpServer& http, std::chrono::steady_clock::time_point deadline) {
  const auto stopped = std::async(std::launch::async, [&http] { http.stop(); });
  while (stopped.wait_for(1s) == std::future_status::timeout) {
    if (interrupt_flag() || std::chrono::steady_clock::now() > deadline) {
      std::_Exit(status_at_end());
    }
  }
}

}  // namespace

ExitStatus run(const ServeArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  simd_target();
  const json::Json settings = to_request(arguments.settings);
  json::resolve({.server = &settings});
  const server::ServerOptions options = options_of(arguments, settings);
  allow_many_sockets();
  server::HttpServer http(arguments.host, arguments.port.value_or(kDefaultPort));

  std::vector<std::string> warnings;
  const std::optional<std::string> chat_template = read_template(arguments.chat);
  const auto model =
      std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings), chat_template);
  check_chat_flags(model, arguments.chat, warnings);
  const json::Resolved defaults =
      json::resolve({.server = &settings, .model = &model->card().settings});
  warnings.insert(warnings.end(), model->card().warnings.begin(), model->card().warnings.end());
  const Engine engine =
      open_engine(model, arguments.model,
                  {.parallel = arguments.parallel.value_or(EngineOptions().parallel)}, warnings);
  // The engine refuses here what it would refuse in every request.
  const Request trial = {
      .prompt = {0}, .sampling = defaults.sampling, .settings = defaults.decoding};
  const engine::Batch checked(engine, {&trial, 1}, 1);
  if (!server::is_loopback(arguments.host) && !options.access.api_key) {
    warnings.push_back(fmt::format("anyone who reaches {} can use this server: it has no --api-key",
                                   arguments.host));
  }
  std::ranges::for_each(warnings, warn);
  log(fmt::format("{} | {} | {} slots of {} tokens", options.model_name, engine.info().summary,
                  engine.info().parallel, engine.info().context));

  handle_sigterm();
  server::Server server(http, model, engine, options);
  while (!terminated && !interrupt_flag()) {
    if (!http.running()) {
      throw Error("the server can no longer accept connections");
    }
    std::this_thread::sleep_for(50ms);
  }
  // Ctrl-C has cancelled the engine's work already, and does so during the grace too.
  const std::chrono::seconds grace(terminated ? arguments.grace.value_or(kDefaultGrace) : 0);
  const auto deadline = std::chrono::steady_clock::now() + grace;
  server.drain(grace);
  stop_or_exit(http, deadline);
  return status_at_end();
}

}  // namespace nextok::cli
