#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "model/reporter.h"

struct evp_md_ctx_st;

namespace nextok::model {

// A hash of bytes that arrive in pieces.
class Digest {
 public:
  enum class Kind : std::uint8_t { sha1, sha256 };

  explicit Digest(Kind kind);

  void add(std::string_view bytes);
  // Adds a whole file, reporting progress as `task`.
  void add_file(const std::filesystem::path& path, std::string_view task, const Reporter& reporter);
  // The hash of all that was added, in lower case. It ends the digest, so call it once.
  [[nodiscard]] std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace nextok::model
