#include "server/transport/http.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <future>
#include <list>
#include <system_error>
#include <thread>

#include "server/transport/connection.h"

namespace nextok::server {
namespace {

constexpr std::size_t kMaxConnections = 4096;
constexpr int kBacklog = 1024;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// The numeric host and port of one end of a socket. `ask` is getsockname or getpeername.
std::pair<std::string, std::string> end_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  if (ask(socket, address, &size) == 0) {
    getnameinfo(address, size, host.data(), NI_MAXHOST, port.data(), NI_MAXSERV,
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host.data(), port.data()};
}

std::string address_of(const std::string& host, std::string_view port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Descriptor listen_on(const std::string& host, const std::string& port) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const bool is_known = getaddrinfo(host.c_str(), port.c_str(), &hints, &found) == 0;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(is_known ? found : nullptr,
                                                             freeaddrinfo);
  std::string cause = "it is no address of this machine";
  for (const addrinfo* each = owned.get(); each != nullptr; each = each->ai_next) {
    Descriptor listener(socket(each->ai_family, each->ai_socktype, each->ai_protocol));
    const int on = 1;
    const int off = 0;
    setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (listener.get() >= 0 && bind(listener.get(), each->ai_addr, each->ai_addrlen) == 0 &&
        listen(listener.get(), kBacklog) == 0) {
      return listener;
    }
    const int error = errno;
    cause = std::generic_category().message(error);
    if (error == EADDRINUSE) {
      break;  // Under the name's other address, some clients would reach the other server.
    }
  }
  throw InputError(fmt::format("cannot listen on {}: {}", address_of(host, port), cause));
}

}  // namespace

struct HttpServer::State {
  // With a pool, a few idle or slow clients could hold every thread.
  void start_thread(Descriptor socket) {
    connections.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (connections.size() >= kMaxConnections) {
      return;
    }
    std::list<std::future<void>> added(1);  // Allocated first: nothing may fail once it runs.
    // The future drops what the thread throws.
    added.front() = std::async(std::launch::async, [this, given = std::move(socket)]() mutable {
      const Descriptor own = std::move(given);
      serve_connection(own.get(), end_of(own.get(), getpeername).first, handlers, stopping.get());
    });
    connections.splice(connections.end(), added);
  }

  void accept_all() {
    for (;;) {
      std::array<pollfd, 2> events = {{{listener.get(), POLLIN}, {stopping.get(), POLLIN}}};
      poll(events.data(), events.size(), -1);
      if (events[1].revents != 0 || (events[0].revents & (POLLERR | POLLHUP | POLLNVAL)) != 0) {
        break;
      }
      try {
        Descriptor socket(events[0].revents != 0 ? accept(listener.get(), nullptr, nullptr) : -1);
        if (socket.get() >= 0) {
          start_thread(std::move(socket));
          continue;
        }
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the socket is closed.
      }
      // Out of descriptors, memory or threads, until some connection ends.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    is_running = false;
    listener = Descriptor();
    connections.clear();
  }

  std::string host;
  std::string port;
  Descriptor listener;
  // The two ends of a pipe. Closing the second wakes every thread that waits for the first.
  Descriptor stopping;
  Descriptor keeps_running;
  HttpHandlers handlers;
  std::atomic<bool> is_running = false;
  std::list<std::future<void>> connections;  // Each waits for its thread as it is destroyed.
  std::thread acceptor;
};

HttpServer::HttpServer(const std::string& host, int port) : state_(std::make_unique<State>()) {
  state_->host = host;
  state_->listener = listen_on(host, std::to_string(port));
  state_->port = end_of(state_->listener.get(), getsockname).second;
  std::array<int, 2> ends = {};
  if (pipe(ends.data()) != 0) {
    throw Error("cannot start the server: " + std::generic_category().message(errno));
  }
  state_->stopping = Descriptor(ends[0]);
  state_->keeps_running = Descriptor(ends[1]);
}

HttpServer::~HttpServer() { stop(); }

const std::string& HttpServer::host() const { return state_->host; }

std::string HttpServer::url() const { return "http://" + address_of(state_->host, state_->port); }

void HttpServer::start(HttpHandlers handlers) {
  state_->handlers = std::move(handlers);
  state_->is_running = true;
  state_->acceptor = std::thread([this] { state_->accept_all(); });
}

bool HttpServer::running() const { return state_->is_running; }

void HttpServer::stop() {
  if (state_->acceptor.joinable()) {
    state_->keeps_running = Descriptor();
    state_->acceptor.join();
  }
}

}  // namespace nextok::server
