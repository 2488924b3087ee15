// The one file that includes cpp-httplib, which is slow to compile.

#include "server/transport/http.h"

// Whatever the package was built with, there is no TLS, and no compression: it would hold back a
// stream, and let a small body grow into a large one.
#undef CPPHTTPLIB_BROTLI_SUPPORT
#undef CPPHTTPLIB_OPENSSL_SUPPORT
#undef CPPHTTPLIB_ZLIB_SUPPORT
#undef CPPHTTPLIB_ZSTD_SUPPORT
// Only clients use this, and before glibc 2.34 it needs one more library.
#undef CPPHTTPLIB_USE_NON_BLOCKING_GETADDRINFO
// NOLINTBEGIN(readability-identifier-naming)
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
// An idle connection wakes this often, only to see whether the server is stopping.
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 250000
// NOLINTEND(readability-identifier-naming)
#include <fmt/format.h>
#include <httplib.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <future>
#include <list>
#include <new>
#include <system_error>
#include <thread>

namespace nextok::server {
namespace {

using Routing = httplib::Server::HandlerResponse;

constexpr std::size_t kMaxConnections = 4096;
constexpr std::chrono::seconds kIdleTimeout{30};  // For a client that neither sends nor reads.
// Most clients send the whole body before they read, so they see the 413 only if it is drained.
constexpr std::size_t kMaxDiscardedBytes = 16 * kMaxBodyBytes;

// With a pool, a few idle or slow clients could hold every thread. Only the acceptor calls this.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> connection) override {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (threads_.size() >= kMaxConnections) {
      return false;
    }
    try {
      std::list<std::future<void>> added(1);  // Allocated first: nothing may fail once it runs.
      added.front() = std::async(std::launch::async, std::move(connection));
      threads_.splice(threads_.end(), added);
    } catch (const std::exception&) {  // Out of memory or of threads.
      return false;
    }
    return true;
  }

  void shutdown() override { threads_.clear(); }

 private:
  std::list<std::future<void>> threads_;  // Each waits for its thread as it is destroyed.
};

// cpp-httplib's version of this method leaves the socket open if it, or a streamed response, throws
// bad_alloc, and the client would then wait for ever.
class ClosingServer final : public httplib::Server {
  bool process_and_close_socket(int socket) override {
    bool ok = true;
    try {
      std::string remote;
      std::string local;
      int remote_port = 0;
      int local_port = 0;
      httplib::detail::get_remote_ip_and_port(socket, remote, remote_port);
      httplib::detail::get_local_ip_and_port(socket, local, local_port);
      ok = httplib::detail::process_server_socket(
          svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_, read_timeout_sec_,
          read_timeout_usec_, write_timeout_sec_, write_timeout_usec_,
          [&](httplib::Stream& stream, bool is_last, bool& closed) {
            return process_request(stream, remote, remote_port, local, local_port, is_last, closed,
                                   nullptr);
          });
    } catch (const std::bad_alloc&) {
      ok = false;
    }
    httplib::detail::shutdown_socket(socket);
    httplib::detail::close_socket(socket);
    return ok;
  }
};

std::string read_body(const httplib::Request& request, const httplib::ContentReader& reader) {
  const auto too_large = [] {
    return HttpError(413, fmt::format("the body is larger than {} MiB", kMaxBodyBytes >> 20U));
  };
  if (request.has_header("Content-Encoding")) {
    throw HttpError(415, "the body must have no Content-Encoding");
  }
  if (request.is_multipart_form_data()) {
    throw HttpError(415, "the body must be JSON, not a multipart form");
  }
  if (request.get_header_value_u64("Content-Length") > kMaxBodyBytes) {
    throw too_large();
  }
  std::string body;
  std::size_t received = 0;
  bool has_memory = true;
  const bool is_whole = reader([&](const char* bytes, std::size_t size) {
    received += size;
    try {
      if (has_memory && received <= kMaxBodyBytes) {
        body.append(bytes, size);
      }
    } catch (const std::bad_alloc&) {
      has_memory = false;  // Drain the rest, so that the client gets to read the error.
      std::string().swap(body);
    }
    return true;
  });
  if (received > kMaxBodyBytes) {
    throw too_large();
  }
  if (!is_whole) {
    throw HttpError(400, "the body is cut short, or its chunks are malformed");
  }
  if (!has_memory) {
    throw std::bad_alloc();
  }
  return body;
}

HttpRequest view_of(const httplib::Request& request) {
  return {.method = request.method,
          .path = request.path,
          .client_address = request.remote_addr,
          .header = [&request](const std::string& name) { return request.get_header_value(name); },
          .client_left = request.is_connection_closed};
}

void write_response(const httplib::Request& request, httplib::Response& out,
                    HttpResponse response) {
  out.status = response.status;
  for (const auto& [name, value] : response.headers) {
    out.set_header(name, value);
  }
  if (!response.stream) {
    if (!response.body.empty()) {
      out.set_content(std::move(response.body), response.content_type);
    }
    return;
  }
  const auto provider = [stream = std::move(response.stream)](std::size_t /*offset*/,
                                                              httplib::DataSink& sink) {
    stream([&](std::string_view bytes) { return sink.write(bytes.data(), bytes.size()); });
    sink.done();
    return true;
  };
  // Many proxies speak HTTP/1.0 by default, and it has no chunked encoding.
  if (request.version == "HTTP/1.0") {
    out.set_content_provider(response.content_type, provider);
  } else {
    out.set_chunked_content_provider(response.content_type, provider);
  }
}

std::string address_of(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

}  // namespace

struct HttpServer::State {
  std::string host;
  int port = 0;
  HttpHandlers handlers;
  ClosingServer server;
  std::thread acceptor;
};

HttpServer::HttpServer(const std::string& host, int port) : state_(std::make_unique<State>()) {
  httplib::Server& server = state_->server;
  // The default has SO_REUSEPORT, with which a second server would silently share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server.set_tcp_nodelay(true)
      .set_payload_max_length(kMaxDiscardedBytes)
      .set_keep_alive_max_count(100'000)
      .set_keep_alive_timeout(kIdleTimeout)
      .set_read_timeout(kIdleTimeout)
      .set_write_timeout(kIdleTimeout);
  server.new_task_queue = [] { return new ThreadPerConnection; };

  errno = 0;
  state_->host = host;
  state_->port = port == 0 ? server.bind_to_any_port(host) : port;
  if (port == 0 ? state_->port < 0 : !server.bind_to_port(host, port)) {
    const int cause = errno;
    const bool is_known = cause == EADDRINUSE || cause == EADDRNOTAVAIL || cause == EACCES;
    throw InputError(fmt::format(
        "cannot listen on {}: {}", address_of(host, port),
        is_known ? std::generic_category().message(cause) : "it is no address of this machine"));
  }
}

HttpServer::~HttpServer() { stop(); }

const std::string& HttpServer::host() const { return state_->host; }

std::string HttpServer::url() const { return "http://" + address_of(state_->host, state_->port); }

void HttpServer::start(HttpHandlers handlers) {
  httplib::Server& server = state_->server;
  const HttpHandlers& stored = state_->handlers = std::move(handlers);
  // This runs before the body is read. Otherwise cpp-httplib would buffer a body on any path.
  server.set_pre_routing_handler([&stored](const httplib::Request& request,
                                           httplib::Response& out) {
    if (request.method == "POST" && std::ranges::count(stored.paths_with_body, request.path) != 0) {
      return Routing::Unhandled;
    }
    write_response(request, out, stored.handle(view_of(request)));
    return Routing::Handled;
  });
  for (const std::string& path : stored.paths_with_body) {
    server.Post(path, [&stored](const httplib::Request& request, httplib::Response& out,
                                const httplib::ContentReader& reader) {
      HttpRequest view = view_of(request);
      view.read_body = [&] { return read_body(request, reader); };
      write_response(request, out, stored.handle(view));
    });
  }
  server.set_error_handler([&stored](const httplib::Request& /*request*/, httplib::Response& out) {
    if (out.body.empty()) {
      const HttpError error(out.status, httplib::status_message(out.status));
      out.set_content(stored.error_body(error), "application/json");
    }
    return Routing::Handled;
  });
  // Even formatting an error may run out of memory. The error handler above then writes the body.
  server.set_exception_handler(
      [](const httplib::Request& /*request*/, httplib::Response& out, std::exception_ptr error) {
        try {
          std::rethrow_exception(std::move(error));
        } catch (const std::bad_alloc&) {
          out.status = 503;
        } catch (...) {
          out.status = 500;
        }
      });
  state_->acceptor = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

bool HttpServer::running() const { return state_->server.is_running(); }

void HttpServer::stop() {
  if (state_->acceptor.joinable()) {
    state_->server.stop();
    state_->acceptor.join();
  }
}

}  // namespace nextok::server
