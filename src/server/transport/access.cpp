#include "server/transport/access.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netinet/in.h>

#include <openssl/sha.h>
#include <algorithm>
#include <array>
#include <utility>

#include "base/ascii.h"

namespace nextok::server {
namespace {

// Without the port, or the brackets of an IPv6 address.
std::string_view host_name(std::string_view host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') {
    host = host.substr(0, colon);
  }
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

// The running time depends only on the length of the guess, so it reveals nothing about the key.
bool constant_time_equals(std::string_view guess, std::string_view key) {
  volatile std::size_t difference = guess.size() ^ key.size();
  for (std::size_t index = 0; index < guess.size(); ++index) {
    difference = difference | static_cast<unsigned char>(guess[index] ^ key[index % key.size()]);
  }
  return difference == 0;
}

}  // namespace

bool is_loopback(std::string_view host) {
  const std::string name = base::lower_case(host);
  in_addr address = {};
  return name == "localhost" || name == "::1" ||
         (inet_pton(AF_INET, name.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == 127);
}

std::string sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string key_id(std::string_view key) { return sha256(key).substr(0, 32); }

void validate(const AccessOptions& options) {
  const auto is_visible = [](char byte) { return byte > ' ' && byte <= '~'; };
  for (const std::string& key : options.api_keys) {
    if (key.empty() || !std::ranges::all_of(key, is_visible)) {
      throw InputError("an API key must be one or more ASCII characters, with no white space");
    }
  }
  for (const std::string& host : options.allowed_hosts) {
    const bool has_port =
        !host.starts_with('[') ? host.find(':') != std::string::npos : !host.ends_with(']');
    if (host.empty() || has_port || host.find_first_of("/*") != std::string::npos) {
      throw InputError(fmt::format(
          "an allowed host must be a name with no port, such as llm.example.com, not {:?}", host));
    }
  }
  for (const std::string& origin : options.allowed_origins) {
    const std::size_t scheme = origin.find("://");
    if (origin != "*" && (scheme == std::string::npos ||
                          origin.find_first_of("/*", scheme + 3) != std::string::npos)) {
      throw InputError(fmt::format(
          "an allowed origin must be * or have no path, as in http://localhost:3000, not {:?}",
          origin));
    }
  }
}

Access::Access(AccessOptions options, std::string_view bound_host)
    : options_(std::move(options)),
      checks_host_(is_loopback(bound_host) || !options_.allowed_hosts.empty()) {
  validate(options_);
  for (std::string& host : options_.allowed_hosts) {
    host = base::lower_case(host_name(host));
  }
  std::ranges::transform(options_.allowed_origins, options_.allowed_origins.begin(),
                         base::lower_case);
}

void Access::check_host(const HttpRequest& request) const {
  const std::string name = base::lower_case(host_name(request.header("Host")));
  // An absent Host passes: a browser always sends one, and an HTTP/1.0 health check may not.
  if (checks_host_ && !name.empty() && !is_loopback(name) &&
      std::ranges::count(options_.allowed_hosts, name) == 0) {
    throw HttpError(403, fmt::format("the Host {:?} is not allowed; --allowed-host adds one", name),
                    "host_not_allowed");
  }
}

Headers Access::check_origin(const HttpRequest& request) const {
  const std::string sent = request.header("Origin");
  const std::string origin = base::lower_case(sent);
  const std::string host = base::lower_case(request.header("Host"));
  if (origin.empty() || origin == "http://" + host || origin == "https://" + host) {
    return {};
  }
  if (std::ranges::none_of(options_.allowed_origins, [&](const std::string& allowed) {
        return allowed == "*" || allowed == origin;
      })) {
    throw HttpError(403,
                    fmt::format("the Origin {:?} is not allowed; --allow-origin adds one", sent),
                    "origin_not_allowed");
  }
  Headers headers = {{"Access-Control-Allow-Origin", sent}, {"Vary", "Origin"}};
  if (request.method == "OPTIONS") {
    headers["Access-Control-Allow-Methods"] = "GET, POST";
    headers["Access-Control-Allow-Headers"] = request.header("Access-Control-Request-Headers");
    headers["Access-Control-Max-Age"] = "600";
  }
  return headers;
}

std::string Access::check_key(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  if (options_.api_keys.empty()) {
    return {};
  }
  const std::string given = request.header("Authorization");
  const std::string bearer = base::lower_case(given.substr(0, kScheme.size())) == kScheme
                                 ? given.substr(kScheme.size())
                                 : "";
  // Anthropic's clients send the second header, or both, of which one may be a placeholder.
  for (const std::string& guess : {bearer, request.header("x-api-key")}) {
    if (std::ranges::count_if(options_.api_keys, [&](const std::string& key) {
          return constant_time_equals(guess, key);
        }) != 0) {
      return key_id(guess);
    }
  }
  throw HttpError(
      401, "the API key is missing or wrong; send it as Authorization: Bearer KEY, or in x-api-key",
      "invalid_api_key");
}

}  // namespace nextok::server
