#include "model/hub/environment.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <initializer_list>
#include <sstream>

#include "base/ascii.h"
#include "model/hub/name.h"
#include "nextok/error.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kDefaultTimeout{10};

std::string trimmed(const std::string& text) {
  constexpr const char* kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

// The value of the first of these variables that has one.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') {
      return value;
    }
  }
  return {};
}

bool is_on(const char* name) {
  const std::string value = base::lower_case(variable({name}));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) {
    return path;
  }
  const std::string home = variable({"HOME"});
  if (home.empty()) {
    throw InputError(fmt::format("cannot find {}, since HOME is not set; set it or HF_HOME", path));
  }
  return home + path.substr(1);
}

// Replaces $NAME and ${NAME}, and leaves those that are not set, as Python's expandvars does.
std::string expand_variables(std::string path) {
  const auto is_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (std::size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const std::string_view rest = std::string_view(path).substr(at + 1);
    const bool braced = rest.starts_with('{') && rest.find('}') != std::string_view::npos;
    const std::string name =
        braced ? std::string(rest.substr(1, rest.find('}') - 1))
               : std::string(rest.begin(), std::ranges::find_if_not(rest, is_name));
    const std::size_t size = name.size() + (braced ? 3 : 1);
    const char* value = std::getenv(name.c_str());
    if (value != nullptr) {
      path.replace(at, size, value);
    }
    at += value != nullptr ? std::strlen(value) : size;
  }
  return path;
}

fs::path expand(const std::string& path) { return expand_variables(expand_home(path).string()); }

std::string hf_home() {
  if (std::string home = variable({"HF_HOME"}); !home.empty()) {
    return home;
  }
  const std::string caches = variable({"XDG_CACHE_HOME"});
  return (caches.empty() ? "~/.cache" : caches) + "/huggingface";
}

std::string stored_token() {
  std::string path = variable({"HF_TOKEN_PATH"});
  if (path.empty()) {
    path = hf_home() + "/token";
  }
  const bool homeless = path.starts_with('~') && variable({"HOME"}).empty();
  return homeless ? "" : read_trimmed(expand(path));
}

std::string token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
    return {};
  }
  const std::string given = trimmed(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
  std::string value = given.empty() ? stored_token() : given;
  if (!std::ranges::all_of(value, [](unsigned char c) { return std::isgraph(c) != 0; })) {
    throw InputError(fmt::format("{} holds a space or a control character",
                                 given.empty() ? "the stored hub token" : "HF_TOKEN"));
  }
  return value;
}

std::string endpoint() {
  std::string url = mirror_address();
  if (url.empty()) {
    return "https://huggingface.co";
  }
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    throw InputError(
        fmt::format("HF_ENDPOINT must start with https:// or http://, got '{}'", printable(url)));
  }
  return url;
}

// Tools disagree on which of these variables wins, so each one that is set takes effect.
std::string certificates() {
  std::string all;
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const std::string path = variable({name});
    if (path.empty()) {
      continue;
    }
    const std::string bundle = read_trimmed(path);
    if (bundle.find("-----BEGIN") == std::string::npos) {
      throw InputError(
          fmt::format("{} must be a file of PEM certificates, got '{}'", name, printable(path)));
    }
    if (all.find(bundle) == std::string::npos) {
      all += bundle + '\n';
    }
  }
  return all;
}

std::chrono::duration<double> timeout(const char* name) {
  const std::string text = variable({name});
  if (text.empty()) {
    return kDefaultTimeout;
  }
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0)) {
    throw InputError(
        fmt::format("{} must be a positive number of seconds, got '{}'", name, printable(text)));
  }
  return std::chrono::duration<double>(seconds);
}

}  // namespace

fs::path cache_folder() {
  const std::string folder = variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  return expand(folder.empty() ? hf_home() + "/hub" : folder);
}

std::string mirror_address() {
  std::string url = variable({"HF_ENDPOINT"});
  while (url.size() > 1 && url.ends_with('/')) {
    url.pop_back();
  }
  return url;
}

std::string offline_variable() {
  const char* name =
      variable({"HF_HUB_OFFLINE"}).empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
  return is_on(name) ? name : "";
}

Network network_settings() {
  return {.endpoint = endpoint(),
          .token = token(),
          .certificates = certificates(),
          .certificate_folder = variable({"SSL_CERT_DIR"}),
          .http_proxy = variable({"http_proxy", "HTTP_PROXY"}),
          .metadata_timeout = timeout("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT")};
}

std::string read_trimmed(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return trimmed(text.str());
}

}  // namespace nextok::model::hub
