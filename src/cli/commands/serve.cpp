#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <iterator>
#include <sstream>
#include <thread>

#include "cli/commands/commands.h"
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

server::ServerOptions options_of(const ServeArguments& arguments) {
  std::filesystem::path model = arguments.model.name;
  if (std::error_code absent; std::filesystem::exists(model, absent)) {
    model = std::filesystem::absolute(model).lexically_normal();
    model = (model.has_filename() ? model : model.parent_path()).filename();
  }
  server::ServerOptions options = {.model_name = arguments.alias.value_or(model.string()),
                                   .defaults = read_options(arguments.options, {}, Source::server),
                                   .access = arguments.access,
                                   .state_dir = arguments.state_dir,
                                   .logs_requests = arguments.log_requests,
                                   .log = log};
  options.queue = arguments.queue;
  std::vector<std::string>& keys = options.access.api_keys;
  if (const char* listed = std::getenv("NEXTOK_API_KEY"); listed != nullptr && keys.empty()) {
    std::istringstream words(listed);
    keys.assign(std::istream_iterator<std::string>(words), {});
    if (keys.empty()) {
      throw InputError("NEXTOK_API_KEY is set, and holds no API key");
    }
    if (arguments.no_auth) {
      throw InputError("--no-auth cannot go with NEXTOK_API_KEY");
    }
  }
  if (keys.empty() && !arguments.no_auth && !server::is_loopback(arguments.host)) {
    throw InputError(fmt::format(
        "anyone who reaches {} could use this server: give it --api-key KEY, or --no-auth",
        arguments.host));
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

void check_state_owners(const server::ServerOptions& options, std::vector<std::string>& warnings) {
  if (!options.state_dir || options.access.api_keys.size() < 2) {
    return;
  }
  std::error_code unreadable;
  if (std::ranges::any_of(std::filesystem::directory_iterator(*options.state_dir, unreadable),
                          [](const auto& entry) { return entry.path().extension() == ".state"; })) {
    warnings.push_back(
        fmt::format("the states in {:?} itself belong to no key: move each into its key's folder, "
                    "which for the first key is {}",
                    options.state_dir->string(), server::key_id(options.access.api_keys.front())));
  }
}

// Tries the defaults on a request that gives only a prompt, and so refuses what would fail every
// request. Returns that request, for the engine to try too.
PreparedRequest try_defaults(const Model& model, const Options& defaults,
                             std::vector<std::string>& warnings) {
  bool has_chat_options = false;
  for_each_option_of<ChatOptions>([&](const auto& setting, auto /*field*/) {
    has_chat_options = has_chat_options || defaults.is_given(setting.name);
  });
  const RequestPolicy policy = {.defaults = defaults, .context = SIZE_MAX};
  PreparedRequest raw = prepare(model, {.prompts = {std::vector<Token>{0}}}, policy);
  const std::vector<ChatMessage> greeting = {{.role = "user", .content = "Hello"}};
  std::ranges::copy(
      has_chat_options ? prepare(model, {.prompts = {greeting}}, policy).warnings : raw.warnings,
      std::back_inserter(warnings));
  return raw;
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
  ModelLoader loader(arguments.model);
  const server::ServerOptions options = options_of(arguments);
  allow_many_sockets();
  server::HttpServer http(arguments.host, arguments.port.value_or(kDefaultPort));

  const Model model = loader.open_model();
  std::vector<std::string>& warnings = loader.warnings();
  PreparedRequest trial = try_defaults(model, options.defaults, warnings);
  const Engine engine = loader.open_engine(model, {.full_context = loader.options().context == 0});
  if (loader.options().chat_template) {
    static_cast<void>(Chat(engine));  // It refuses a template that cannot be parsed.
  }
  static_cast<void>(ReplyStream(engine, std::move(trial)));
  const EngineInfo& info = engine.info();
  if (info.max_sequence_tokens < info.context) {
    warnings.push_back(fmt::format("--cache-memory holds {} tokens, less than the context of {}",
                                   info.max_sequence_tokens, info.context));
  }
  check_state_owners(options, warnings);
  std::ranges::for_each(warnings, warn);
  log(fmt::format("{} | {} | {} slots of {} tokens | {} MiB for caches", options.model_name,
                  info.summary, info.parallel, info.context, info.cache_memory >> 20U));
  if (model.info().chat_template) {
    log_reply_format(model);
  }

  handle_sigterm();
  server::Server server(http, engine, options);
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
