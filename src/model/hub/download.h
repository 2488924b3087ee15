#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "model/hub/http.h"
#include "model/reporter.h"

namespace nextok::model::hub {

// What the hub says of a file.
struct RemoteFile {
  std::string name;  // For messages: the file and its repository.
  std::string etag;  // The SHA-256 of a file in Git LFS, or else its git blob SHA-1.
  std::uint64_t size = 0;
};

// Makes one attempt at the file's bytes from `offset` on, and throws unless it succeeds.
using GetBytes = std::function<void(std::uint64_t offset, decltype(Request::on_body) on_body)>;

// Downloads to `blob`.incomplete, going on from what is there, and renames that to `blob` once its
// hash is the etag. The caller holds the blob's lock.
void download_blob(const RemoteFile& file, const std::filesystem::path& blob, const GetBytes& get,
                   const Reporter& reporter);

}  // namespace nextok::model::hub
