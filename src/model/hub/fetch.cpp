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

// An error in another commit does not mean that the named one is unusable.
std::optional<fs::path> try_gather(Snapshot& snapshot, const Name& name, const Checks& checks) {
  try {
    return snapshot.gather(name, checks);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A model that was pulled stays as it is, even after the pull of another file has moved its branch.
std::optional<fs::path> find_pulled(const Cache& cache, const Name& name, const Checks& checks) {
  const std::optional<std::string> head = cache.commit_of(name.revision);
  if (!head) {
    return std::nullopt;  // The user asks for an update by deleting it.
  }
  Snapshot current(cache, *head);
  if (auto path = current.gather(name, checks); path && current.is_certain()) {
    return path;
  }
  for (const std::string& commit : cache.commits(name.revision)) {
    if (commit != head && cache.has_pointed_to(name.revision, commit)) {
      Snapshot earlier(cache, commit);
      if (auto path = try_gather(earlier, name, checks); path && earlier.is_certain()) {
        return path;
      }
    }
  }
  return std::nullopt;
}

std::optional<Fallback> find_fallback(const Cache& cache, const Name& name, const Checks& checks) {
  for (const std::string& commit : cache.commits(name.revision)) {
    // Whoever names a revision wants no other.
    if (name.revision != kMainBranch && !cache.has_pointed_to(name.revision, commit)) {
      continue;
    }
    Snapshot snapshot(cache, commit);
    const std::optional<fs::path> path = try_gather(snapshot, name, checks);
    if (!path) {
      continue;
    }
    std::string caveat = fmt::format("using the cached commit {} of {}", commit, name.repo);
    if (commit != cache.commit_of(name.revision)) {
      caveat += fmt::format(", which may not be its {} branch", name.revision);
    }
    if (!snapshot.doubtful().empty()) {
      caveat += fmt::format(", without these files if it has them: {}",
                            fmt::join(snapshot.doubtful(), ", "));
    }
    if (snapshot.guessed()) {
      caveat +=
          fmt::format(", and its {} for '{}'", printable(path->filename().string()), name.tag);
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
    throw InputError(fmt::format("model '{}' is not a local path or wholly cached in {}, and {}",
                                 name.text(), cache.folder().parent_path().string(), why));
  }

  Revision revision;
  try {
    revision = client->resolve(name.revision, !fallback);
  } catch (const Error& error) {
    if (!fallback || reporter.cancelled()) {
      throw;
    }
    return fall_back(*fallback, error.what(), reporter);
  }
  const std::string commit = revision.commit;
  fs::path path = Snapshot(cache, std::move(revision), *client).gather(name, checks).value();
  cache.set_commit(name.revision, commit);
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
