#include "model/hub/address.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "base/ascii.h"
#include "model/hub/environment.h"
#include "model/hub/name.h"
#include "nextok/error.h"

namespace nextok::model::hub {
namespace {

constexpr std::array<std::string_view, 3> kHubHosts = {"hf.co", "huggingface.co",
                                                       "www.huggingface.co"};

// Removes the text up to the next slash, and the slash.
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(path.size(), segment.size() + 1));
  return segment;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    std::uint8_t byte = 0;
    const bool is_escape =
        text.size() >= 3 && text.front() == '%' &&
        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

// The path after the host, if that is the hub or its mirror.
std::optional<std::string_view> path_on_hub(std::string_view text) {
  if (const std::string mirror = mirror_address();
      !mirror.empty() && text.starts_with(mirror + "/")) {
    return text.substr(mirror.size() + 1);
  }
  const bool has_scheme = text.starts_with("https://") || text.starts_with("http://");
  text.remove_prefix(has_scheme ? text.find("//") + 2 : 0);
  const std::string_view authority = take_segment(text);
  if (std::ranges::count(kHubHosts, base::lower_case(authority)) != 0) {
    return text;
  }
  if (!has_scheme) {
    return std::nullopt;
  }
  // What stands before an @ may be a password.
  throw InputError(fmt::format(
      "the model's address is on {}, which is not the Hugging Face hub: download the file and name "
      "its path, or set HF_ENDPOINT if that host is a mirror of the hub",
      printable(authority.substr(authority.rfind('@') + 1))));
}

// The slashes of a revision are escaped in an address, except those of a pull request.
std::string take_revision(std::string_view& path) {
  constexpr std::string_view kPullRequest = "refs/pr/";
  const std::string prefix(path.starts_with(kPullRequest) ? kPullRequest : "");
  path.remove_prefix(prefix.size());
  return prefix + percent_decoded(take_segment(path));
}

}  // namespace

std::optional<std::string> name_in_address(std::string_view text) {
  const std::optional<std::string_view> whole = path_on_hub(text);
  if (!whole) {
    return std::nullopt;
  }
  std::string_view path = whole->substr(0, whole->find_first_of("?#"));
  path = path.substr(0, path.find_last_not_of('/') + 1);
  std::string_view rest = path;
  const std::string_view owner = take_segment(rest);
  const std::string_view name = take_segment(rest);
  const std::string_view view = take_segment(rest);
  if (view != "tree" && view != "blob" && view != "resolve") {
    return std::string(path);
  }
  const std::string revision = take_revision(rest);
  return fmt::format("{}/{}@{}{}{}", owner, name, revision, rest.empty() ? "" : ":",
                     percent_decoded(rest));
}

}  // namespace nextok::model::hub
