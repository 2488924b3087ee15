#include "model/hub/name.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "nextok/error.h"

namespace nextok::model::hub {
namespace {

constexpr std::size_t kMaxRepoPartLength = 96;
constexpr std::size_t kMaxQuoteLength = 200;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_control(char c) { return std::iscntrl(static_cast<unsigned char>(c)) != 0; }
bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

// The hub forbids "--", which separates owner from name in the cache.
bool is_repo_part(std::string_view part) {
  return !part.empty() && part.size() <= kMaxRepoPartLength && is_word(part.front()) &&
         is_word(part.back()) && part.find("--") == std::string_view::npos &&
         part.find("..") == std::string_view::npos &&
         std::ranges::all_of(part, [](char c) { return is_word(c) || c == '-' || c == '.'; });
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view repo = text.substr(0, colon);
  const std::size_t slash = repo.find('/');
  if (slash == std::string_view::npos || !is_repo_part(repo.substr(0, slash)) ||
      !is_repo_part(repo.substr(slash + 1))) {
    return std::nullopt;
  }
  if (colon == std::string_view::npos) {
    // The likelier meaning of "models/tiny.gguf" is a mistyped path.
    if (repo.ends_with(".gguf") || repo.ends_with(".safetensors")) {
      return std::nullopt;
    }
    return Name{.repo = std::string(repo)};
  }
  const std::string_view file = text.substr(colon + 1);
  if (!file.ends_with(".gguf") || !is_contained(file)) {
    throw InputError(
        fmt::format("model '{}': the colon must be followed by a .gguf file of the repository",
                    printable(text)));
  }
  return Name{.repo = std::string(repo), .file = std::string(file)};
}

bool is_contained(std::string_view file) {
  const std::string framed = fmt::format("/{}/", file);
  const auto holds = [&](const char* text) { return framed.find(text) != std::string::npos; };
  return std::ranges::none_of(std::array{"//", "/./", "/../", "\\"}, holds) &&
         std::ranges::none_of(file, is_control);
}

bool is_git_hash(std::string_view text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::vector<std::string> gguf_parts(const std::string& file) {
  constexpr std::string_view kShape = "-#####-of-#####.gguf";
  const std::size_t stem = file.size() - std::min(file.size(), kShape.size());
  const std::string tail = file.substr(stem);
  const auto fits = [](char c, char shape) { return shape == '#' ? is_digit(c) : c == shape; };
  if (!std::ranges::equal(tail, kShape, fits)) {
    return {file};
  }
  const int number = std::stoi(tail.substr(1));
  const int count = std::stoi(tail.substr(tail.rfind('-') + 1));
  if (number < 1 || number > count) {
    return {file};
  }
  std::vector<std::string> parts;
  for (int part = 1; part <= count; ++part) {
    parts.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", file.substr(0, stem), part, count));
  }
  return parts;
}

std::string printable(std::string_view text) {
  std::string shown(text.substr(0, kMaxQuoteLength));
  std::ranges::replace_if(shown, is_control, '?');
  return text.size() > kMaxQuoteLength ? shown + "..." : shown;
}

}  // namespace nextok::model::hub
