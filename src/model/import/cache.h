#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "model/reporter.h"
#include "model/source.h"

namespace nextok::model {

// The place in the import cache for one checkpoint folder and weight type. A stamp beside the GGUF
// records the state of the folder that it was made from, so a changed checkpoint replaces its
// earlier import rather than adding to the cache.
class CachedImport {
 public:
  // Takes the folder's fingerprint now: a change during the import then makes the result stale.
  CachedImport(const std::filesystem::path& folder, WeightType weights);

  // Makes an import that was written without this feature stale.
  void require(const std::string& feature) { fingerprint_ += "+" + feature; }

  [[nodiscard]] const std::filesystem::path& gguf() const { return gguf_; }
  // Needs no lock and no write permission.
  [[nodiscard]] bool is_current() const;

  // Calls `write` with a scratch path and puts its file in place, unless another process gets
  // there first.
  void fill(const std::function<void(const std::filesystem::path&)>& write,
            const Reporter& reporter) const;

 private:
  [[nodiscard]] std::filesystem::path sibling(const char* extension) const;
  [[nodiscard]] std::string stamp() const;

  std::filesystem::path gguf_;
  std::string fingerprint_;
};

}  // namespace nextok::model
