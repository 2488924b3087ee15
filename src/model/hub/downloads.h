#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/hub/cache.h"
#include "model/hub/name.h"
#include "model/reporter.h"

namespace nextok::model::hub {

// A model in the hub cache: a GGUF with its parts, or a checkpoint's files. It has every version
// that `main` has pointed to, since the name would fall back on one that was left.
struct Download {
  Name name;
  std::map<std::string, FileSet> files = {};  // By commit.
  // In place of `files`, a repository's interrupted downloads.
  std::vector<std::filesystem::path> partial_blobs = {};
  std::filesystem::path path = {};  // The GGUF, the checkpoint's folder, or that of the blobs.
  std::uint64_t bytes = 0;
};

// Other tools' downloads are among them, if they have the same form.
std::vector<Download> list_downloads();

// Deletes its files, and the blobs that no other file links to. Throws InputError, and deletes
// nothing, if a link would take it out of the cache.
void remove_download(const Download& download, const Reporter& reporter);

}  // namespace nextok::model::hub
