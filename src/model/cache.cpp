// The hub cache and the import cache as one list of models.

#include "nextok/model/cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "model/hub/downloads.h"
#include "model/hub/environment.h"
#include "model/hub/gguf_choice.h"
#include "model/import/cached_import.h"

namespace nextok {
namespace model {
namespace {

namespace fs = std::filesystem;
using Kind = CachedModel::Kind;

// It has one of the two, and an import of a download has both.
struct CacheEntry {
  CachedModel shown;
  std::optional<hub::Download> download = {};
  std::optional<StoredImport> import = {};
};

CacheEntry import_entry(const StoredImport& stored, const std::vector<hub::Download>& downloads) {
  CacheEntry entry = {
      .shown = {.name = (stored.source.empty() ? stored.gguf : stored.source),
                .kind = fs::exists(stored.gguf) ? Kind::import : Kind::partial_import,
                .weights = stored.weights,
                .bytes = stored.bytes,
                .path = stored.gguf},
      .import = stored};
  for (const hub::Download& download : downloads) {
    const auto is_source = [&](const auto& version) {
      return stored.is_of(download.path.parent_path() / version.first);
    };
    if (download.name.file.empty() && std::ranges::any_of(download.files, is_source)) {
      entry.shown.name = download.name.text();
      entry.download = download;
    }
  }
  return entry;
}

std::vector<CacheEntry> list_entries() {
  const std::vector<hub::Download> downloads = hub::list_downloads();
  std::vector<CacheEntry> entries;
  entries.reserve(downloads.size());
  for (const hub::Download& download : downloads) {
    entries.push_back(
        {.shown = {.name = download.name.text(),
                   .kind = download.files.empty() ? Kind::partial_download : Kind::download,
                   .bytes = download.bytes,
                   .path = download.path},
         .download = download});
  }
  for (const StoredImport& stored : list_imports()) {
    entries.push_back(import_entry(stored, downloads));
  }
  std::ranges::stable_sort(entries, {}, [](const CacheEntry& entry) { return entry.shown.name; });
  return entries;
}

template <class Predicate>
std::vector<CacheEntry> select(const std::vector<CacheEntry>& entries, const Predicate& keep) {
  std::vector<CacheEntry> kept;
  std::ranges::copy_if(entries, std::back_inserter(kept), keep);
  return kept;
}

// An import's own file, or the folder that it was made from.
std::vector<CacheEntry> find_by_path(const std::vector<CacheEntry>& entries, const fs::path& path) {
  return select(entries, [&](const CacheEntry& entry) {
    std::error_code missing;
    return entry.import && (entry.import->is_of(path) || entry.import->gguf == path ||
                            fs::equivalent(entry.import->gguf, path, missing));
  });
}

// The GGUF that a name means, or an empty one for a checkpoint or a partial download. A bare name
// never picks one of several, since the wrong pick would cost a download.
std::optional<std::string> choose_file(const std::vector<CacheEntry>& entries,
                                       const hub::Name& name) {
  if (!name.file.empty()) {
    return hub::gguf_parts(name.file).front();
  }
  hub::FileSet files;
  for (const CacheEntry& entry : entries) {
    files.insert(entry.download.value().name.file);
  }
  if (name.tag.empty() && files.contains("")) {
    return "";
  }
  std::vector<std::string> chosen = hub::gguf_models(files);
  if (!name.tag.empty()) {
    chosen = hub::choose_gguf(chosen, name.tag);
  }
  return chosen.size() == 1 ? std::optional(chosen.front()) : std::nullopt;
}

std::vector<CacheEntry> find_by_name(const std::vector<CacheEntry>& entries,
                                     const hub::Name& name) {
  const std::vector<CacheEntry> of_repo = select(entries, [&](const CacheEntry& entry) {
    return entry.download && entry.download->name.repo == name.repo;
  });
  const std::string commit =
      hub::Cache(hub::cache_folder(), name.repo).commit_of(name.revision).value_or("");
  const std::vector<CacheEntry> of_revision = select(of_repo, [&](const CacheEntry& entry) {
    const hub::Download& download = entry.download.value();
    return download.name.revision == name.revision || download.files.contains(commit);
  });
  const std::optional<std::string> file = choose_file(of_revision, name);
  std::vector<CacheEntry> found = select(of_revision, [&](const CacheEntry& entry) {
    return entry.download.value().name.file == file;
  });
  if (found.empty() && !of_repo.empty()) {
    std::set<std::string> names;
    for (const CacheEntry& entry : of_repo) {
      names.insert(entry.shown.name);
    }
    throw InputError(fmt::format("'{}' is not one cached model; the cache has {}", name.text(),
                                 fmt::join(names, ", ")));
  }
  return found;
}

std::vector<CacheEntry> find_entries(std::string_view name, const RemoveOptions& options) {
  const std::vector<CacheEntry> entries = list_entries();
  std::vector<CacheEntry> found =
      name.empty() ? std::vector<CacheEntry>() : find_by_path(entries, name);
  // As for pull(), a local path wins over a hub name that is spelled the same.
  std::error_code missing;
  const bool is_local = fs::exists(name, missing);
  if (found.empty() && !is_local) {
    if (const std::optional<hub::Name> hub_name = hub::parse_name(name)) {
      found = find_by_name(entries, *hub_name);
    }
  }
  if (found.empty()) {
    throw InputError(
        fmt::format("model '{}' is {}", hub::printable(name),
                    is_local ? "a local path with no import, and only what is cached is removed"
                             : "not in the caches"));
  }
  if (options.weights) {
    std::erase_if(found, [&](const CacheEntry& entry) {
      return !entry.import || entry.import->weights != options.weights;
    });
    if (found.empty()) {
      throw InputError(fmt::format("model '{}' has no import with the weights '{}'",
                                   hub::printable(name), hub::printable(*options.weights)));
    }
  }
  return found;
}

// The public form of the entries that `work` returns, and of its errors.
template <class Work>
std::vector<CachedModel> shown_models(const Work& work) {
  try {
    std::vector<CachedModel> models;
    for (CacheEntry& entry : work()) {
      models.push_back(std::move(entry.shown));
    }
    return models;
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot use {} in the cache: {}", error.path1().string(),
                            error.code().message()));
  }
}

}  // namespace
}  // namespace model

std::vector<CachedModel> list_cached_models() { return model::shown_models(model::list_entries); }

std::vector<CachedModel> remove_cached_model(std::string_view name, const RemoveOptions& options) {
  const model::Reporter reporter = {.cancel = options.cancel, .on_wait = options.on_wait};
  return model::shown_models([&] {
    std::vector<model::CacheEntry> found = model::find_entries(name, options);
    for (const model::CacheEntry& entry : found) {
      if (entry.import) {
        model::remove_import(*entry.import, reporter);
      } else {
        model::hub::remove_download(entry.download.value(), reporter);
      }
    }
    return found;
  });
}

}  // namespace nextok
