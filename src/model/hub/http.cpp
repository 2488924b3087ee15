#include "model/hub/http.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <exception>
#include <optional>
#include <utility>

#include "model/hub/name.h"
#include "model/hub/retry.h"

namespace nextok::model::hub {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxRedirects = 10;

CURL* open_curl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) {
    throw Error("libcurl could not start");
  }
  return curl;
}

template <typename Value>
void set(CURL* curl, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(curl, option, value); code != CURLE_OK) {
    throw Error(fmt::format("libcurl refused option {}: {}", curl_easy_option_by_id(option)->name,
                            curl_easy_strerror(code)));
  }
}

// A URL's origin, from libcurl's own parser, so that it is the host that libcurl connects to. Empty
// for anything but an HTTP or HTTPS address.
std::string origin_of(const std::string& address) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, address.c_str(), 0) != CURLUE_OK) {
    return {};
  }
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") {
    return {};
  }
  return fmt::format("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

std::string escaped(std::string_view path, std::string_view kept) {
  std::string text;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || kept.find(c) != std::string_view::npos;
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return text;
}

// What libcurl's callbacks share. An exception cannot pass through C, so it waits here.
struct Transfer {
  CURL* curl;
  const Request* request;
  const Reporter* reporter;
  Response response;
  Clock::time_point last_heard = Clock::now();
  std::exception_ptr failure;

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      response.headers.clear();
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) {
      return;
    }
    std::string name(line.substr(0, colon));
    for (char& c : name) {
      c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
    std::string value(line.substr(colon + 1));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    response.headers[name] = value.erase(0, value.find_first_not_of(" \t"));
  }

  // NOLINTNEXTLINE(readability-make-member-function-const): shares take_header's type
  void take_body(std::string_view bytes) {
    if (response.ok()) {
      request->on_body(response, bytes);
    }
  }
};

template <void (Transfer::*Take)(std::string_view)>
std::size_t on_data(char* data, std::size_t size, std::size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    (transfer.*Take)({data, size * count});
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
  transfer.last_heard = Clock::now();
  return size * count;
}

// Called at least once a second, even while nothing arrives.
int on_tick(void* context, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
            curl_off_t /*sent*/) {
  const auto& transfer = *static_cast<const Transfer*>(context);
  const bool stalled = Clock::now() - transfer.last_heard > transfer.request->idle_timeout;
  return stalled || transfer.reporter->cancelled() ? 1 : 0;
}

// A libcurl that came with a wheel or an installed tree looks where its own builder kept the
// certificates. If they are not there, this finds the system's.
const char* system_certificates() {
  const auto exists = [](const char* path) { return path != nullptr && access(path, R_OK) == 0; };
  constexpr std::array kBundles = {"/etc/ssl/certs/ca-certificates.crt",
                                   "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                   "/etc/ssl/cert.pem"};
  const char* own = curl_version_info(CURLVERSION_NOW)->cainfo;
  const auto* found = std::ranges::find_if(kBundles, exists);
  return own == nullptr || exists(own) || found == kBundles.end() ? nullptr : *found;
}

void set_trust(CURL* curl, Network& network) {
  if (const char* bundle = system_certificates()) {
    set(curl, CURLOPT_CAINFO, bundle);
    set(curl, CURLOPT_PROXY_CAINFO, bundle);
  }
  if (!network.certificates.empty()) {
    curl_blob pem{network.certificates.data(), network.certificates.size(), CURL_BLOB_COPY};
    set(curl, CURLOPT_CAINFO_BLOB, &pem);
    set(curl, CURLOPT_PROXY_CAINFO_BLOB, &pem);
  }
  if (!network.certificate_folder.empty()) {
    set(curl, CURLOPT_CAPATH, network.certificate_folder.c_str());
    set(curl, CURLOPT_PROXY_CAPATH, network.certificate_folder.c_str());
  }
}

bool is_busy(long status) {
  constexpr std::array kStatuses = {408L, 429L, 500L, 502L, 503L, 504L};
  return std::ranges::find(kStatuses, status) != kStatuses.end();
}

// The seconds until a used-up quota is renewed, from a header such as `"api";r=0;t=9`.
std::optional<curl_off_t> rate_limit_reset(std::string header) {
  constexpr std::string_view kUsedUp = ";r=0;t=";
  std::erase(header, ' ');
  const std::size_t at = header.find(kUsedUp);
  if (at == std::string::npos) {
    return std::nullopt;
  }
  const std::string_view rest = std::string_view(header).substr(at + kUsedUp.size());
  std::uint32_t seconds = 0;
  if (std::from_chars(rest.data(), rest.data() + rest.size(), seconds).ec != std::errc()) {
    return std::nullopt;
  }
  return curl_off_t{seconds} + 1;  // The header's count is rounded.
}

}  // namespace

std::string Response::describe() const {
  const std::string message = header("x-error-message");
  return fmt::format("HTTP {}{}{}", status, message.empty() ? "" : ": ", printable(message));
}

Http::Http(Network network, const Reporter& reporter)
    : network_(std::move(network)),
      reporter_(&reporter),
      origin_(origin_of(network_.endpoint)),
      curl_(open_curl(), curl_easy_cleanup) {
  if (origin_.empty()) {
    throw InputError(fmt::format("HF_ENDPOINT is not a URL: '{}'", printable(network_.endpoint)));
  }
  set_trust(curl_.get(), network_);
}

Response Http::send(const Request& request) {
  std::string url =
      network_.endpoint + escaped(request.path, "/-._~") + escaped(request.last_segment, "-._~");
  bool at_home = true;
  std::string linked_etag;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    Response response = exchange(request, url, at_home);
    if (!linked_etag.empty()) {
      response.headers["x-linked-etag"] = linked_etag;
    }
    linked_etag = response.header("x-linked-etag");
    char* next = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &next);
    // The hub describes a large file in its redirect, whose signed target may refuse a HEAD.
    const bool described = !request.on_body && response.headers.contains("x-linked-size");
    if (next == nullptr || described) {
      return response;
    }
    const std::string origin = origin_of(next);
    if (origin.empty() || (url.starts_with("https:") && !origin.starts_with("https:"))) {
      throw Error(fmt::format("cannot get {}: refused a redirect to {}", request.subject,
                              origin.empty() ? "an address that is not HTTP" : "plain HTTP"));
    }
    // After a redirect to another host the token is never sent again, not even to the hub.
    at_home = at_home && origin == origin_;
    url = next;
  }
  throw Error(fmt::format("cannot get {}: too many redirects", request.subject));
}

Response Http::exchange(const Request& request, const std::string& url, bool with_token) {
  CURL* curl = curl_.get();
  Transfer transfer{.curl = curl, .request = &request, .reporter = reporter_};
  const std::string authorization = "Authorization: Bearer " + network_.token;
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      with_token && !network_.token.empty() ? curl_slist_append(nullptr, authorization.c_str())
                                            : nullptr,
      curl_slist_free_all);
  const std::string range = fmt::format("{}-", request.offset);
  // libcurl ignores HTTP_PROXY in capitals, which huggingface_hub honours.
  const bool proxied = url.starts_with("http:") && !network_.http_proxy.empty();

  set(curl, CURLOPT_URL, url.c_str());
  set(curl, request.on_body ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  set(curl, CURLOPT_HTTPHEADER, headers.get());
  set(curl, CURLOPT_RANGE, request.offset > 0 ? range.c_str() : nullptr);
  set(curl, CURLOPT_PROXY, proxied ? network_.http_proxy.c_str() : nullptr);
  set(curl, CURLOPT_USERAGENT, NEXTOK_USER_AGENT);
  set(curl, CURLOPT_NOSIGNAL, 1L);
  set(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(curl, CURLOPT_HEADERFUNCTION, &on_data<&Transfer::take_header>);
  set(curl, CURLOPT_HEADERDATA, &transfer);
  set(curl, CURLOPT_WRITEFUNCTION, &on_data<&Transfer::take_body>);
  set(curl, CURLOPT_WRITEDATA, &transfer);
  set(curl, CURLOPT_XFERINFOFUNCTION, &on_tick);
  set(curl, CURLOPT_XFERINFODATA, &transfer);
  set(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl_easy_perform(curl);
  set(curl, CURLOPT_NOPROGRESS, 1L);  // Closing a connection would call on_tick again.

  if (reporter_->cancelled()) {
    throw Cancelled();
  }
  if (transfer.failure) {
    std::rethrow_exception(transfer.failure);
  }
  const std::string failed = fmt::format("cannot get {} from {}", request.subject, origin_of(url));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    throw Error(
        fmt::format("{}: its certificate cannot be verified; SSL_CERT_FILE names the "
                    "authorities to trust",
                    failed));
  }
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    throw Transient(
        fmt::format("{}: nothing arrived for {} s", failed, request.idle_timeout.count()));
  }
  if (code != CURLE_OK) {
    throw Transient(fmt::format("{}: {}", failed, curl_easy_strerror(code)));
  }
  if (is_busy(transfer.response.status)) {
    curl_off_t wait = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait);
    wait = rate_limit_reset(transfer.response.header("ratelimit")).value_or(wait);
    throw Transient(fmt::format("{}: {}", failed, transfer.response.describe()),
                    std::chrono::seconds(wait));
  }
  return transfer.response;
}

}  // namespace nextok::model::hub
