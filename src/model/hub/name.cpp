#include "model/hub/name.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "model/hub/address.h"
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

// Removes what follows the separator at `at`, if there is one, and returns it.
std::optional<std::string_view> take_suffix(std::string_view& text, std::size_t at) {
  if (at == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view suffix = text.substr(at + 1);
  text = text.substr(0, at);
  return suffix;
}

// `typed` is what the user wrote, for errors.
std::optional<Name> parse_short_name(std::string_view repo, std::string_view typed) {
  const auto refuse = [&](std::string_view why) {
    throw InputError(fmt::format("model '{}': {}", printable(typed), why));
  };
  std::optional<std::string_view> choice = take_suffix(repo, repo.find(':'));
  std::optional<std::string_view> revision = take_suffix(repo, repo.find('@'));
  if (!revision && choice && !choice->ends_with(".gguf")) {
    revision = take_suffix(*choice, choice->rfind('@'));
  }
  if (!is_repo(repo)) {
    return std::nullopt;
  }
  // The likelier meaning of "models/tiny.gguf" is a mistyped path.
  if (!choice && (repo.ends_with(".gguf") || repo.ends_with(".safetensors"))) {
    return std::nullopt;
  }
  Name name = {.repo = std::string(repo), .revision = std::string(revision.value_or(kMainBranch))};
  if (!is_contained(name.revision) || name.revision.find_first_of(" :@") != std::string::npos) {
    refuse("the @ must be followed by a branch, a tag or a commit of the repository");
  }
  if (!choice || choice == "latest") {  // Ollama's word for no tag.
    return name;
  }
  const bool is_file = choice->ends_with(".gguf");
  if (is_file ? !is_contained(*choice) : !is_repo_part(*choice)) {
    refuse("the colon must be followed by a quantisation, such as Q4_K_M, or a .gguf file");
  }
  (is_file ? name.file : name.tag) = *choice;
  return name;
}

}  // namespace

std::string Name::text() const {
  return fmt::format("{}{}{}{}{}", repo, revision == kMainBranch ? "" : "@" + revision,
                     file.empty() && tag.empty() ? "" : ":", file, tag);
}

std::optional<Name> parse_name(std::string_view text) {
  const std::optional<std::string> addressed = name_in_address(text);
  std::optional<Name> name = parse_short_name(addressed ? *addressed : text, text);
  if (addressed && !name) {
    throw InputError(fmt::format("model '{}' is not the address of a model, as hf.co/owner/name is",
                                 printable(text)));
  }
  return name;
}

bool is_repo(std::string_view text) {
  const std::size_t slash = text.find('/');
  return slash != std::string_view::npos && is_repo_part(text.substr(0, slash)) &&
         is_repo_part(text.substr(slash + 1));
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
