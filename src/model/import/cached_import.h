#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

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
  [[nodiscard]] std::string stamp() const;

  std::filesystem::path source_;
  std::filesystem::path gguf_;
  std::string fingerprint_;
};

// An import as it is found in the cache.
struct StoredImport {
  std::filesystem::path gguf;    // It is missing if the import was interrupted.
  std::filesystem::path source;  // The checkpoint's folder, if the stamp has it.
  std::string weights;
  std::uint64_t bytes = 0;

  // Works without `source`, and for a folder that is gone.
  [[nodiscard]] bool is_of(const std::filesystem::path& folder) const;
};

std::vector<StoredImport> list_imports();

// Waits for an import that is being written.
void remove_import(const StoredImport& stored, const Reporter& reporter);

}  // namespace nextok::model
