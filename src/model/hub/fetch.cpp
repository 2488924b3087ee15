#include "model/hub/fetch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "model/hub/cache.h"
#include "model/hub/client.h"
#include "model/hub/environment.h"
#include "model/hub/snapshot.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

// A cached model to use when the hub cannot be reached, and what is uncertain about it.
struct Fallback {
  fs::path path;
  std::string caveat;
};

// An error in another commit does not mean that `main` is unusable.
std::optional<fs::path> try_gather(Snapshot& snapshot, const Name& name, const Checks& checks) {
  try {
    return snapshot.gather(name.file, checks);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A model that was pulled stays as it is, even after the pull of another file has moved `main`.
std::optional<fs::path> find_pulled(const Cache& cache, const Name& name, const Checks& checks) {
  const std::optional<std::string> main = cache.main_commit();
  if (!main) {
    return std::nullopt;  // The user asks for an update by deleting it.
  }
  Snapshot current(cache, *main);
  if (auto path = current.gather(name.file, checks); path && current.doubtful().empty()) {
    return path;
  }
  for (const std::string& commit : cache.commits()) {
    if (commit != main && cache.was_main(commit)) {
      Snapshot earlier(cache, commit);
      if (auto path = try_gather(earlier, name, checks); path && earlier.doubtful().empty()) {
        return path;
      }
    }
  }
  return std::nullopt;
}

std::optional<Fallback> find_fallback(const Cache& cache, const Name& name, const Checks& checks) {
  for (const std::string& commit : cache.commits()) {
    Snapshot snapshot(cache, commit);
    const std::optional<fs::path> path = try_gather(snapshot, name, checks);
    if (!path) {
      continue;
    }
    std::string caveat = fmt::format("using the cached commit {} of {}", commit, name.repo);
    if (commit != cache.main_commit()) {
      caveat += ", which may not be its main branch";
    }
    if (!snapshot.doubtful().empty()) {
      caveat += fmt::format(", without these files if it has them: {}",
                            fmt::join(snapshot.doubtful(), ", "));
    }
    return Fallback{.path = *path, .caveat = caveat};
  }
  return std::nullopt;
}

fs::path fall_back(const Fallback& fallback, std::string_view why, const Reporter& reporter) {
  reporter.warn(fmt::format("{}; {}", why, fallback.caveat));
  return fallback.path;
}

fs::path fetch_into(const Cache& cache, const Name& name, const Checks& checks,
                    const Reporter& reporter) {
  if (const std::optional<fs::path> pulled = find_pulled(cache, name, checks)) {
    return *pulled;
  }

  const std::optional<Fallback> fallback = find_fallback(cache, name, checks);
  const std::string offline = offline_variable();
  const std::unique_ptr<Client> client = offline.empty() ? make_client(cache, reporter) : nullptr;
  if (!client) {
    const std::string why =
        offline.empty() ? "this build cannot download (NEXTOK_HUB is off)" : offline + " is set";
    if (fallback) {
      return fall_back(*fallback, why, reporter);
    }
    throw InputError(fmt::format(
        "model '{}{}{}' is not a local path or wholly cached in {}, and {}", name.repo,
        name.file.empty() ? "" : ":", name.file, cache.folder().parent_path().string(), why));
  }

  Revision revision;
  try {
    revision = client->latest(!fallback);
  } catch (const Error& error) {
    if (!fallback || reporter.cancelled()) {
      throw;
    }
    return fall_back(*fallback, error.what(), reporter);
  }
  const std::string commit = revision.commit;
  fs::path path = Snapshot(cache, std::move(revision), *client).gather(name.file, checks).value();
  cache.set_main_commit(commit);
  return path;
}

}  // namespace

fs::path fetch(const Name& name, const Checks& checks, const Reporter& reporter) {
  try {
    return fetch_into(Cache(cache_folder(), name.repo), name, checks, reporter);
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot use {} in the hub cache: {}", error.path1().string(),
                            error.code().message()));
  }
}

}  // namespace nextok::model::hub
