// The one file that includes Beast, which parses the requests and is slow to compile.

#include "server/transport/connection.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <limits>
#include <new>
#include <optional>

namespace nextok::server {
namespace {

namespace beast = boost::beast::http;

constexpr int kIdleSeconds = 30;  // For a client that neither sends nor reads.
constexpr std::size_t kMaxHeaderBytes = 32 << 10U;
constexpr std::size_t kBlockBytes = 16 << 10U;
// Most clients send the whole body before they read, so they see a refusal only if it is drained.
constexpr std::size_t kMaxDiscardedBytes = 16 * kMaxBodyBytes;

template <class Text>
std::string string_of(const Text& text) {
  return {text.data(), text.size()};
}

// Without the query, and with its %XX decoded.
std::string path_of(std::string_view target) {
  target = target.substr(0, target.find_first_of("?#"));
  std::string path;
  for (std::size_t at = 0; at < target.size(); ++at) {
    std::uint8_t byte = 0;
    const char* digits = target.data() + at + 1;
    const bool is_escape = target[at] == '%' && at + 2 < target.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += is_escape ? static_cast<char>(byte) : target[at];
    at += is_escape ? 2 : 0;
  }
  return path;
}

class Connection {
 public:
  Connection(int socket, const HttpHandlers& handlers, int stopping)
      : socket_(socket), stopping_(stopping), handlers_(&handlers) {
    const timeval timeout = {.tv_sec = kIdleSeconds};
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  void serve(const std::string& client_address) {
    while (!unparsed_.empty() || (wait_for_bytes() && receive())) {
      // Some clients send a line break after a body.
      unparsed_.remove_prefix(std::min(unparsed_.find_first_not_of("\r\n"), unparsed_.size()));
      if (unparsed_.empty()) {
        continue;
      }
      parser_.emplace();
      parser_->header_limit(kMaxHeaderBytes);
      parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
      has_read_body_ = false;
      if (!send_response(respond(client_address)) || !read_to_end([](std::string_view) {})) {
        break;
      }
    }
    if (parser_ && (!parser_->is_done() || has_unknown_length())) {
      discard_input();
    }
  }

 private:
  // False once the client has idled too long, or the server is stopping.
  [[nodiscard]] bool wait_for_bytes() const {
    std::array<pollfd, 2> events = {{{socket_, POLLIN}, {stopping_, POLLIN}}};
    while (poll(events.data(), events.size(), 1000 * kIdleSeconds) < 0 && errno == EINTR) {
    }
    return events[0].revents != 0 && events[1].revents == 0;
  }

  // Adds to the unparsed bytes. False at their end, after a timeout, and if there is no room.
  bool receive() {
    const std::size_t kept = unparsed_.size();
    if (kept != 0) {
      std::memmove(input_.data(), unparsed_.data(), kept);
    }
    ssize_t count = 0;
    while (kept < input_.size() &&
           (count = recv(socket_, &input_[kept], input_.size() - kept, 0)) < 0 && errno == EINTR) {
    }
    unparsed_ = {input_.data(), kept + static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
    return count > 0;
  }

  bool send_all(std::string_view bytes) {
    while (is_writable_ && !bytes.empty()) {
      const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      is_writable_ = count >= 0 || errno == EINTR;
      bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return is_writable_;
  }

  // Closing a socket that has unread bytes resets it, which could destroy the response.
  void discard_input() {
    shutdown(socket_, SHUT_WR);
    for (std::size_t total = 0; total < kMaxDiscardedBytes && wait_for_bytes();
         total += unparsed_.size()) {
      unparsed_ = {};
      if (!receive()) {
        return;
      }
    }
  }

  // Gives the parser its next bytes. The error is need_more if the client has sent no more.
  boost::system::error_code parse_some() {
    boost::system::error_code error = beast::error::need_more;
    std::size_t used = 0;
    do {
      if (!unparsed_.empty()) {
        used = parser_->put(boost::asio::const_buffer(unparsed_.data(), unparsed_.size()), error);
        unparsed_.remove_prefix(used);
      }
    } while (error == beast::error::need_more && used == 0 && receive());
    const bool goes_on = error == beast::error::need_more || error == beast::error::need_buffer;
    return goes_on && used != 0 ? boost::system::error_code() : error;
  }

  [[nodiscard]] std::string header(const std::string& name) const {
    return string_of(parser_->get()[name]);
  }

  [[nodiscard]] bool client_left() const {
    char byte = 0;
    const ssize_t count = recv(socket_, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  }

  // Gives `take` the rest of the body, in parts. Returns whether it came whole.
  template <class Take>
  bool read_to_end(const Take& take) {
    std::array<char, kBlockBytes> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (!parser_->is_done()) {
      beast::buffer_body::value_type& target = parser_->get().body();
      target = {.data = block.data(), .size = block.size()};
      if (parse_some()) {
        return false;
      }
      take({block.data(), block.size() - target.size});
    }
    return true;
  }

  [[nodiscard]] bool has_unknown_length() const {
    return !parser_->chunked() && !header("Transfer-Encoding").empty();
  }

  // After a refusal, the connection can go on if the unread body is sure to come and to end.
  [[nodiscard]] bool can_skip_body() const {
    return parser_->is_header_done() && !has_read_body_ && header("Expect").empty() &&
           parser_->content_length().value_or(kMaxBodyBytes + 1) <= kMaxBodyBytes;
  }

  std::string read_body() {
    const auto check_size = [](std::uint64_t size) {
      if (size > kMaxBodyBytes) {
        throw HttpError(413, fmt::format("the body is larger than {} MiB", kMaxBodyBytes >> 20U));
      }
    };
    if (!header("Content-Encoding").empty()) {
      throw HttpError(415, "the body must have no Content-Encoding");
    }
    if (header("Content-Type").starts_with("multipart/form-data")) {
      throw HttpError(415, "the body must be JSON, not a multipart form");
    }
    check_size(parser_->content_length().value_or(0));
    if (boost::beast::iequals(header("Expect"), "100-continue") && parser_->get().version() == 11) {
      send_all("HTTP/1.1 100 Continue\r\n\r\n");
    }
    has_read_body_ = true;
    std::string body;
    const bool is_whole = read_to_end([&](std::string_view bytes) {
      check_size(body.size() + bytes.size());
      body += bytes;
    });
    if (!is_whole) {
      throw HttpError(400, "the body is cut short, or its chunks are malformed");
    }
    return body;
  }

  HttpResponse respond(const std::string& client_address) {
    const auto refusal = [&](int status, const std::string& message) {
      return HttpResponse{.body = handlers_->error_body({status, message}), .status = status};
    };
    while (!parser_->is_header_done()) {
      if (const boost::system::error_code error = parse_some()) {
        return error == beast::error::header_limit
                   ? refusal(431, fmt::format("the headers pass {} KiB", kMaxHeaderBytes >> 10U))
                   : refusal(400, "the request is not HTTP/1: " + error.message());
      }
    }
    if (has_unknown_length()) {
      return refusal(400, "the only Transfer-Encoding is chunked");
    }
    try {
      return handlers_->handle({.method = string_of(parser_->get().method_string()),
                                .path = path_of(string_of(parser_->get().target())),
                                .client_address = client_address,
                                .header = [this](const std::string& name) { return header(name); },
                                .read_body = [this] { return read_body(); },
                                .client_left = [this] { return client_left(); }});
    } catch (const std::bad_alloc&) {
      return refusal(503, "out of memory");  // Even formatting an error may need too much.
    }
  }

  // Returns whether another request may follow.
  bool send_response(const HttpResponse& response) {
    // Many proxies speak HTTP/1.0 by default. It has no chunks, so closing ends a stream.
    const bool has_chunks = parser_->get().version() == 11;
    const bool stays_open = (parser_->is_done() || can_skip_body()) && !has_unknown_length() &&
                            parser_->keep_alive() && (has_chunks || !response.stream);
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                    string_of(beast::obsolete_reason(static_cast<beast::status>(response.status))),
                    stays_open ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) {
      head += fmt::format("{}: {}\r\n", name, value);
    }
    if (response.stream || !response.body.empty()) {
      head += fmt::format("Content-Type: {}\r\n", response.content_type);
    }
    if (response.stream) {
      send_all(head + (has_chunks ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n"));
      response.stream([&](std::string_view bytes) {
        return has_chunks && !bytes.empty()
                   ? send_all(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes))
                   : send_all(bytes);
      });
      return send_all(has_chunks ? "0\r\n\r\n" : "") && stays_open;
    }
    head += response.status == 204
                ? "\r\n"
                : fmt::format("Content-Length: {}\r\n\r\n", response.body.size());
    const bool has_body = parser_->get().method() != beast::verb::head;
    return send_all(head) && (!has_body || send_all(response.body)) && stays_open;
  }

  int socket_;
  int stopping_;
  const HttpHandlers* handlers_;
  bool is_writable_ = true;
  bool has_read_body_ = false;
  std::string input_ = std::string(kMaxHeaderBytes + kBlockBytes, '\0');
  std::string_view unparsed_;
  std::optional<beast::request_parser<beast::buffer_body>> parser_;
};

}  // namespace

void serve_connection(int socket, const std::string& client_address, const HttpHandlers& handlers,
                      int stopping) {
  Connection(socket, handlers, stopping).serve(client_address);
}

}  // namespace nextok::server
