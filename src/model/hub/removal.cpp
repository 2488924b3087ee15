// Deleting from the hub cache, which other files and other tools share.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/file_lock.h"
#include "model/hub/downloads.h"
#include "model/hub/environment.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& folder, const fs::path& root) {
  const fs::path below =
      fs::weakly_canonical(fs::absolute(folder)).lexically_relative(fs::canonical(root));
  return !below.empty() && *below.begin() != "..";
}

// Where a link points, without following a second link there. Empty for anything else.
fs::path target_of(const fs::path& link) {
  if (!fs::is_symlink(link)) {
    return {};
  }
  const fs::path target = fs::absolute(link).parent_path() / fs::read_symlink(link);
  return fs::weakly_canonical(target.parent_path()) / target.filename();
}

bool has_link_to(const fs::path& target, const fs::path& folder) {
  return fs::is_directory(folder) &&
         std::ranges::any_of(fs::recursive_directory_iterator(folder),
                             [&](const auto& entry) { return target_of(entry) == target; });
}

// huggingface_hub may keep a file once for all repositories, in blobs/XX/HASH at the cache's root.
void release_shared_blob(const fs::path& root, const fs::path& shared, const Reporter& reporter) {
  const fs::path store = fs::canonical(root) / "blobs";
  if (shared.parent_path().parent_path() != store || !is_git_hash(shared.filename().string()) ||
      !fs::exists(store / ".huggingface-shared-blobs")) {
    return;
  }
  const FileLock lock(fs::path(shared).concat(".lock"), reporter);
  if (std::ranges::none_of(fs::directory_iterator(root), [&](const auto& repo) {
        return has_link_to(shared, repo.path() / "blobs");
      })) {
    fs::remove(shared);
    fs::remove(fs::path(shared).concat(".refs"));
  }
}

// The lock is the one that a download holds while it links to the blob.
void release_blob(const Cache& cache, const fs::path& blob, const Reporter& reporter) {
  const std::string name = blob.filename().string();
  const FileLock lock(cache.lock(name.substr(0, name.find('.'))), reporter);
  if (has_link_to(blob, cache.folder() / "snapshots")) {
    return;
  }
  const fs::path shared = target_of(blob);
  fs::remove(blob);
  if (!shared.empty()) {
    release_shared_blob(cache.folder().parent_path(), shared, reporter);
  }
}

// Returns whether the folder itself is gone.
bool remove_empty_folders(const fs::path& folder) {
  if (!fs::is_directory(fs::symlink_status(folder))) {
    return !fs::exists(fs::symlink_status(folder));
  }
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    remove_empty_folders(entry);
  }
  std::error_code not_empty;
  return fs::remove(folder, not_empty);
}

// huggingface_hub takes a reference to a commit with no snapshot for a damaged cache.
void remove_dead_refs(const Cache& cache) {
  const fs::path refs = cache.folder() / "refs";
  if (!fs::is_directory(fs::symlink_status(refs))) {
    return;
  }
  const std::vector<std::string> left = cache.commits(kMainBranch);
  const auto was_main = std::ranges::find_if(
      left, [&](const std::string& commit) { return cache.has_pointed_to(kMainBranch, commit); });
  for (const fs::path& ref : std::set<fs::path>(fs::recursive_directory_iterator(refs), {})) {
    const std::string commit = fs::is_regular_file(ref) ? read_trimmed(ref) : "";
    if (!is_git_hash(commit) || fs::exists(cache.snapshot(commit))) {
      continue;
    }
    // Without refs/main, the models that are left would be updated at their next use.
    if (ref == refs / kMainBranch && was_main != left.end()) {
      cache.set_commit(kMainBranch, *was_main);
    } else {
      fs::remove(ref);
    }
  }
}

void tidy(const Cache& cache) {
  const bool has_no_snapshots = remove_empty_folders(cache.folder() / "snapshots");
  if (has_no_snapshots && remove_empty_folders(cache.folder() / "blobs")) {
    for (const char* records : {"refs", "trees", ".no_exist", ".was_main", ".was", ".listings"}) {
      fs::remove_all(cache.folder() / records);
    }
    remove_empty_folders(cache.folder());
  } else {
    remove_dead_refs(cache);
  }
}

}  // namespace

void remove_download(const Download& download, const Reporter& reporter) {
  const fs::path root = cache_folder();
  const Cache cache(root, download.name.repo);
  std::vector<fs::path> pointers;
  std::set<fs::path> folders = {cache.folder(), cache.folder() / "blobs"};
  for (const auto& [commit, files] : download.files) {
    for (const std::string& file : files) {
      folders.insert(pointers.emplace_back(cache.snapshot(commit) / file).parent_path());
    }
  }
  for (const fs::path& folder : folders) {
    if (!is_inside(folder, root)) {
      throw InputError(fmt::format("{} is not removed, since {} leads out of the cache",
                                   download.name.text(), folder.string()));
    }
  }

  const fs::path blob_folder = fs::weakly_canonical(fs::absolute(cache.folder() / "blobs"));
  std::set<fs::path> blobs(download.partial_blobs.begin(), download.partial_blobs.end());
  for (const fs::path& pointer : pointers) {
    // A link to anywhere else leads to somebody's own file.
    if (const fs::path target = target_of(pointer); target.parent_path() == blob_folder) {
      blobs.insert(target);
    }
    fs::remove(pointer);
  }
  for (const fs::path& blob : blobs) {
    release_blob(cache, blob, reporter);
  }
  tidy(cache);
}

}  // namespace nextok::model::hub
