#pragma once

// The models that are downloaded or imported on this machine. Link nextok::engine for these.

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nextok {

struct CachedModel {
  enum class Kind : std::uint8_t { download, import, partial_download, partial_import };

  std::string name;  // As pull() takes it. A checkpoint and its imports have the same name.
  Kind kind = Kind::download;
  std::string weights = {};  // An import's type: q8_0, f16 or f32.
  std::uint64_t bytes = 0;
  std::filesystem::path path = {};
};

// What the hub cache and the import cache hold, in the order of the names. Uses no network.
std::vector<CachedModel> list_cached_models();

struct RemoveOptions {
  std::optional<std::string> weights = {};  // Removes only the import of this type.
  // Told of a wait for another process, which is downloading or importing the same file.
  std::function<void(std::string_view message)> on_wait = {};
  const std::atomic<bool>* cancel = nullptr;  // Ends such a wait.
};

// Deletes a model's download and its imports, and returns them. `name` is as for pull(), or the
// path of an import. A checkpoint's own folder is never touched, nor any file outside the caches.
// Throws InputError if the name means no cached model, or several.
std::vector<CachedModel> remove_cached_model(std::string_view name,
                                             const RemoveOptions& options = {});

}  // namespace nextok
