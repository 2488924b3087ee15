#include "model/hub/cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <system_error>
#include <utility>

#include "model/hub/environment.h"
#include "model/hub/name.h"
#include "nextok/error.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

std::string folder_name(std::string repo) {
  return "models--" + repo.replace(repo.find('/'), 1, "--");
}

void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  if (!file) {
    throw Error(fmt::format("cannot write {}", path.string()));
  }
}

// A reader sees the old text or the new, and never a part.
void replace_file(const fs::path& path, const std::string& text) {
  const fs::path draft = fs::path(path).concat(fmt::format(".{:08x}.tmp", std::random_device()()));
  write_file(draft, text);
  fs::rename(draft, path);
}

}  // namespace

Cache::Cache(const fs::path& root, std::string repo)
    : repo_(std::move(repo)),
      folder_(root / folder_name(repo_)),
      locks_(root / ".locks" / folder_name(repo_)) {}

fs::path Cache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
fs::path Cache::lock(const std::string& etag) const { return locks_ / (etag + ".lock"); }
fs::path Cache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

std::optional<std::string> Cache::commit_of(const std::string& revision) const {
  const std::string commit =
      is_git_hash(revision) ? revision : read_trimmed(folder_ / "refs" / revision);
  return is_git_hash(commit) ? std::optional(commit) : std::nullopt;
}

void Cache::set_commit(const std::string& revision, const std::string& commit) const {
  if (is_git_hash(revision)) {
    return;
  }
  const std::optional<std::string> previous = commit_of(revision);
  for (const std::string& each : {previous.value_or(commit), commit}) {
    if (!fs::exists(history_mark(revision, each))) {
      write_file(history_mark(revision, each), "");
    }
  }
  if (previous != commit) {
    replace_file(folder_ / "refs" / revision, commit);
  }
}

bool Cache::has_pointed_to(const std::string& revision, const std::string& commit) const {
  return commit_of(revision) == commit || fs::exists(history_mark(revision, commit));
}

fs::path Cache::history_mark(const std::string& revision, const std::string& commit) const {
  return (revision == kMainBranch ? folder_ / ".was_main" : folder_ / ".was" / revision) / commit;
}

std::vector<std::string> Cache::commits(const std::string& revision) const {
  const std::optional<std::string> head = commit_of(revision);
  std::vector<std::string> found;
  std::error_code none_yet;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots", none_yet)) {
    if (std::string name = entry.path().filename().string(); is_git_hash(name)) {
      found.push_back(std::move(name));
    }
  }
  std::ranges::sort(found, std::greater(), [&](const std::string& commit) {
    return std::pair(commit == head, fs::last_write_time(snapshot(commit), none_yet));
  });
  return found;
}

void Cache::link(const std::string& commit, const std::string& file,
                 const std::string& etag) const {
  const fs::path pointer = snapshot(commit) / file;
  if (fs::exists(pointer)) {
    return;
  }
  fs::create_directories(pointer.parent_path());
  fs::remove(pointer);  // It may be a link whose blob is gone.
  std::error_code error;
  fs::create_symlink(blob(etag).lexically_relative(pointer.parent_path()), pointer, error);
  if (error) {
    // Where the file system has no links, the layout has the file itself in the snapshot.
    const fs::path copy = blob(etag).concat(".incomplete");
    fs::copy_file(blob(etag), copy, fs::copy_options::overwrite_existing);
    fs::rename(copy, pointer);
  }
}

bool Cache::known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void Cache::mark_absent(const std::string& commit, const std::string& file) const {
  if (!known_absent(commit, file)) {
    write_file(folder_ / ".no_exist" / commit / file, "");
  }
}

std::optional<FileSet> Cache::listing(const std::string& commit) const {
  FileSet files;
  std::ifstream own(folder_ / ".listings" / commit);
  for (std::string file; std::getline(own, file);) {
    if (is_contained(file)) {
      files.insert(file);
    }
  }
  if (!files.empty()) {
    return files;
  }
  const auto tree =
      nlohmann::json::parse(read_trimmed(folder_ / "trees" / (commit + ".json")), nullptr, false);
  if (!tree.is_object() || tree.value("format_version", nlohmann::json()) != 1 ||
      !tree.contains("files") || !tree["files"].is_object()) {
    return std::nullopt;
  }
  for (const auto& entry : tree["files"].items()) {
    if (is_contained(entry.key())) {
      files.insert(entry.key());
    }
  }
  return files;
}

void Cache::set_listing(const std::string& commit, const FileSet& files) const {
  if (listing(commit) != files) {
    replace_file(folder_ / ".listings" / commit, fmt::format("{}\n", fmt::join(files, "\n")));
  }
}

FileSet Cache::downloaded(const std::string& commit) const {
  const fs::path root = snapshot(commit);
  FileSet files;
  std::error_code unreadable;
  for (const auto& entry : fs::recursive_directory_iterator(root, unreadable)) {
    if (entry.is_regular_file(unreadable)) {
      files.insert(entry.path().lexically_relative(root).generic_string());
    }
  }
  return files;
}

}  // namespace nextok::model::hub
