#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "nextok/error.h"

namespace nextok::server {

inline constexpr std::size_t kMaxBodyBytes = std::size_t{16} << 20U;
inline constexpr int kClientLeft = 499;  // nginx's status for a disconnect, used only in logs.

// A refusal with its own status. `code` is for programs, as in OpenAI's errors.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message, const char* code = nullptr)
      : Error(message), status_(status), code_(code) {}

  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] const char* code() const { return code_; }

 private:
  int status_;
  const char* code_;
};

struct HttpRequest {
  std::string method;
  std::string path;
  std::string client_address;
  // Empty for a header that is absent.
  std::function<std::string(const std::string& name)> header;
  // Reads the body, once. Throws HttpError.
  std::function<std::string()> read_body;
  // Whether the client has disconnected. Any thread may call it until the response has been sent.
  std::function<bool()> client_left;
};

using Headers = std::map<std::string, std::string>;

// Sends bytes at once. False if the client has left, or has stopped reading.
using Writer = std::function<bool(std::string_view bytes)>;

struct HttpResponse {
  std::string body = {};
  std::string content_type = "application/json";
  int status = 200;
  Headers headers = {};
  // Takes the place of `body`. It runs after the headers are sent, and may throw only bad_alloc.
  std::function<void(const Writer& write)> stream = {};
  // The last events of a stream that has failed. `body` is what a refusal would have had.
  std::function<std::string(const std::string& body)> stream_error = {};
};

struct HttpHandlers {
  std::function<HttpResponse(const HttpRequest&)> handle;
  std::function<std::string(const HttpError&)> error_body;  // For malformed HTTP.
};

// A socket, and a thread for each of its connections, so that none waits for another.
class HttpServer {
 public:
  // Port 0 picks a free port. Throws InputError if the address cannot be bound.
  HttpServer(const std::string& host, int port);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] const std::string& host() const;
  [[nodiscard]] std::string url() const;

  // Starts to accept connections. Earlier ones wait in the backlog.
  void start(HttpHandlers handlers);
  [[nodiscard]] bool running() const;

  // Waits for every connection to end.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok::server
