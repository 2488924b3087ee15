#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::model::hub {

inline constexpr std::size_t kSha1Digits = 40;
inline constexpr std::size_t kSha256Digits = 64;
inline constexpr const char* kMainBranch = "main";

// `owner/name`, with any `:file.gguf` or `:TAG`, and any `@revision` before or after that.
struct Name {
  std::string repo;
  std::string file = {};
  std::string tag = {};  // A quantisation, such as Q4_K_M. It is empty if there is a file.
  std::string revision = kMainBranch;  // A branch, a git tag or a commit. It is_contained().

  [[nodiscard]] std::string text() const;
  bool operator==(const Name&) const = default;
};

// Reads a name, or an address on the hub. Nothing if `text` names no repository; an InputError if
// it does, but with an unusable file, tag or revision, or if it is an address on another host.
std::optional<Name> parse_name(std::string_view text);

// Whether `text` is `owner/name` as the hub allows it, and so is safe in a path.
bool is_repo(std::string_view text);

// Whether a file's name stays inside any folder that it is joined to.
bool is_contained(std::string_view file);

// Whether `text` is 40 or 64 lower-case hex digits, and so is safe in a path or a URL.
bool is_git_hash(std::string_view text);

// Every part of a GGUF split as `stem-00001-of-00003.gguf`, in order; any other file is its own
// only part.
std::vector<std::string> gguf_parts(const std::string& file);

// Text from a server or a file, made fit for a one-line message.
std::string printable(std::string_view text);

}  // namespace nextok::model::hub
