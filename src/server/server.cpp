#include "server/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <new>
#include <set>
#include <utility>

#include "base/hash.h"
#include "server/anthropic/anthropic.h"
#include "server/limits.h"
#include "server/llama/routes.h"
#include "server/monitoring/warning_kind.h"
#include "server/openai/openai.h"
#include "server/routes/routes.h"

namespace nextok::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kOutOfMemory =
    "the server has run out of memory for this request; a lower --cache-memory or --queue leaves "
    "more";

HttpResponse health(RequestContext& context) {
  context.service.admission.check_open();
  return {R"({"status":"ok"})"};
}

HttpResponse metrics(RequestContext& context) {
  const Service& service = context.service;
  return {service.metrics.text(service.engine, service.admission.size()),
          "text/plain; version=0.0.4; charset=utf-8"};
}

struct Route {
  std::string_view method;
  std::string_view path;  // A last * stands for anything.
  HttpResponse (*handle)(RequestContext&);
  bool needs_key = true;
  std::string (*error_body)(const HttpError&, std::string_view param) = openai::error_body;

  [[nodiscard]] bool matches(std::string_view asked) const {
    return path.ends_with('*') ? asked.starts_with(path.substr(0, path.size() - 1)) : asked == path;
  }
};

constexpr auto kRoutes = std::to_array<Route>({
    {"POST", "/v1/chat/completions", openai::chat_completions},
    {"POST", "/v1/completions", openai::completions},
    {"POST", "/v1/responses", openai::responses},
    {"POST", "/v1/messages", anthropic::messages, true, anthropic::error_body},
    {"POST", "/v1/messages/count_tokens", anthropic::count_tokens, true, anthropic::error_body},
    {"POST", "/completion", llama::completion},
    {"POST", "/completions", llama::completion},
    {"GET", "/props", llama::props},
    {"POST", "/autocomplete", autocomplete},
    {"POST", "/infill", llama::infill},
    {"POST", "/score", score_candidates},
    {"GET", "/v1/models", list_models},
    {"GET", "/v1/models/*", describe_model},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"GET", "/tokenizer_info", tokenizer_info},
    {"POST", "/state/save", save_state},
    {"POST", "/state/restore", restore_state},
    {"POST", "/state/delete", delete_state},
    {"GET", "/health", health, false},
    {"GET", "/metrics", metrics},
    {"GET", "/", page, false},
    {"GET", "/page/*", page, false},
});

const Route* route_of(std::string_view path) {
  const auto* found =
      std::ranges::find_if(kRoutes, [&](const Route& route) { return route.matches(path); });
  return found == kRoutes.end() ? nullptr : found;
}

// The body for an exception, which `error` describes, in the dialect of the request's route.
std::string error_body(const Route* route, const std::exception& thrown, const HttpError& error,
                       const RequestBody& body) {
  const auto* input = dynamic_cast<const InputError*>(&thrown);
  const std::string path = body.in_own_words(input != nullptr ? input->field() : "");
  const std::string param = path.substr(0, path.find_first_of(".["));
  return (route != nullptr ? route->error_body : openai::error_body)(
      {error.status(), body.in_own_words(error.what()), error.code()},
      body.has(param) ? param : "");
}

// The exception that is being handled, as the client is to hear of it.
HttpError current_error(const std::function<bool()>& client_left) {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const BrokenLogits& error) {
    return {500, error.what()};
  } catch (const Unstorable& error) {
    return {500, error.what()};
  } catch (const LogitsError& error) {
    if (!error.field().empty()) {
      return {400, error.what()};
    }
    return {400, fmt::format("{}; min_tokens, single_line, logit_bias and tool_choice each rule "
                             "tokens out, and may contradict each other",
                             error.what())};
  } catch (const ContextExceeded& error) {
    return {400, error.what(), "context_length_exceeded"};
  } catch (const InputError& error) {
    return {400, error.what()};
  } catch (const Cancelled&) {
    return client_left() ? HttpError(kClientLeft, "the client has closed the connection")
                         : HttpError(503, "the server is shutting down", "shutting_down");
  } catch (const std::bad_alloc&) {
    return {503, kOutOfMemory, "out_of_memory"};
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

// The server's own defaults change a request's text too.
Json system_fingerprint(const Engine& engine, const ServerOptions& options,
                        const std::atomic<bool>* cancel) {
  const std::optional<std::string> of_engine = engine.system_fingerprint(cancel);
  if (!of_engine) {
    return nullptr;
  }
  const OrderedJson defaults = json::write_given(options.defaults);
  if (defaults.empty()) {
    return *of_engine;
  }
  return fmt::format(
      "fp_{:016x}",
      base::Hasher()
          .add(*of_engine, defaults.dump(-1, ' ', false, Json::error_handler_t::replace))
          .value());
}

}  // namespace

std::int64_t unix_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

class Server::Router {
 public:
  Router(const std::string& host, const Engine& engine, const ServerOptions& options)
      : access_(options.access, host),
        service_{
            .engine = engine,
            .options = options,
            .policy = {.defaults = options.defaults,
                       .limits = kRequestLimits,
                       .context = engine.info().context},
            .system_fingerprint =
                std::async(std::launch::async, system_fingerprint, engine, options, &closing_),
            .started = unix_time(),
            .admission = Admission(engine.info().parallel + options.queue.value_or(kDefaultQueue),
                                   options.queue ? 0 : kMaxWaiting)} {
    // A model whose template is missing or unusable still serves the other routes.
    try {
      const Chat chat(engine);
    } catch (const InputError& error) {
      if (options.log) {
        options.log(fmt::format("warning: chat requests will be refused: {}", error.what()));
      }
    }
  }

  // A large model on a slow disk may still be being hashed.
  ~Router() { closing_ = true; }

  [[nodiscard]] Admission& admission() { return service_.admission; }

  HttpResponse handle(const HttpRequest& request) {
    const Entry entry = {route_of(request.path), Clock::now()};
    const auto context = std::make_shared<RequestContext>(RequestContext{
        .service = service_, .path = request.path, .client_address = request.client_address});
    Headers headers;
    HttpResponse response;
    try {
      access_.check_host(request);
      headers = access_.check_origin(request);
      response = dispatch(entry.route, request, *context, headers);
    } catch (const std::exception& thrown) {
      const HttpError error = current_error(request.client_left);
      record(entry, error.status(), error.what());
      if (error.status() == 401) {
        headers["WWW-Authenticate"] = "Bearer";
      } else if (error.status() == 429) {
        headers["Retry-After"] = "1";
      }
      return {.body = error_body(entry.route, thrown, error, context->body),
              .status = error.status(),
              .headers = headers};
    }
    response.headers.merge(headers);
    if (!response.stream) {
      log_warnings(*context);
      record(entry, response.status);
      return response;
    }
    response.stream = [this, entry, context, stream = std::move(response.stream),
                       stream_error = std::move(response.stream_error),
                       client_left = request.client_left](const Writer& write) {
      try {
        stream(write);
        record(entry, 200);
      } catch (const std::exception& thrown) {
        const HttpError error = current_error(client_left);
        record(entry, error.status(), error.what());
        context->ticket->leave();
        write(stream_error(error_body(entry.route, thrown, error, context->body)));
      }
      log_warnings(*context);
    };
    return response;
  }

 private:
  struct Entry {
    const Route* route;
    Clock::time_point start;
  };

  HttpResponse dispatch(const Route* route, const HttpRequest& request, RequestContext& context,
                        Headers& headers) {
    if (request.method == "OPTIONS") {  // A browser asks this with no key.
      return {.status = 204};
    }
    if (route == nullptr || route->needs_key) {
      context.key_id = access_.check_key(request);
    }
    if (route == nullptr) {
      throw HttpError(404, fmt::format("there is no route {}", json::excerpt(request.path)));
    }
    if (route->method != (request.method == "HEAD" ? "GET" : request.method)) {
      headers["Allow"] = route->method;
      throw HttpError(405, fmt::format("this route takes {}", route->method));
    }
    if (route->method == "POST") {
      // In this order, a slow upload holds no place, and a refusal costs no parsing.
      const std::string body = request.read_body();
      context.ticket = std::make_unique<Ticket>(service_.admission, request.client_left);
      context.body = RequestBody(body);
    }
    return route->handle(context);
  }

  // Few clients show a response's warnings, so the server logs each kind once.
  void log_warnings(RequestContext& context) {
    if (const auto& log = service_.options.log) {
      for (const std::string& warning : context.body.warnings()) {
        const std::string kind = warning_kind(warning);
        const std::scoped_lock lock(log_mutex_);
        if (logged_kinds_.insert(kind).second) {
          log(fmt::format(
              "warning: a response's nextok.warnings says \"{}\"; this kind is logged once", kind));
        }
      }
    }
  }

  // The cause of a refusal may quote the request, so only that of a failure is logged.
  void record(const Entry& entry, int status, std::string_view cause = {}) {
    const std::string_view route = entry.route != nullptr ? entry.route->path : "other";
    service_.metrics.count_response(route, status);
    const ServerOptions& options = service_.options;
    if (options.log && (options.logs_requests || status == 500 || cause == kOutOfMemory)) {
      const std::chrono::duration<double, std::milli> time = Clock::now() - entry.start;
      const std::scoped_lock lock(log_mutex_);
      options.log(fmt::format("{} {} {:.0f} ms{}", route, status, time.count(),
                              status >= 500 ? fmt::format(": {}", cause) : ""));
    }
  }

  std::atomic<bool> closing_ = false;
  Access access_;
  Service service_;
  std::mutex log_mutex_;
  std::set<std::string> logged_kinds_;  // Guarded by log_mutex_.
};

Server::Server(HttpServer& http, const Engine& engine, const ServerOptions& options)
    : http_(&http), router_(std::make_unique<Router>(http.host(), engine, options)) {
  HttpHandlers handlers = {
      .handle = [this](const HttpRequest& request) { return router_->handle(request); },
      .error_body = [](const HttpError& error) { return openai::error_body(error, ""); }};
  if (options.log) {
    options.log("listening on " + http.url());
  }
  http.start(std::move(handlers));
}

Server::~Server() {
  drain({});
  http_->stop();
}

void Server::drain(std::chrono::milliseconds grace) {
  constexpr std::chrono::seconds kTimeToCancel{1};
  Admission& admission = router_->admission();
  admission.close();
  admission.wait_until_empty(grace);
  admission.cancel_all();
  admission.wait_until_empty(kTimeToCancel);
}

}  // namespace nextok::server
