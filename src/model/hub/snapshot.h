#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/hub/cache.h"
#include "model/hub/client.h"
#include "model/hub/fetch.h"

namespace nextok::model::hub {

// A commit's files, from the cache alone or with a client to download them. Chooses the files that
// make up a model, so that "is it cached?" and "what must be downloaded?" cannot disagree.
class Snapshot {
 public:
  Snapshot(const Cache& cache, const std::string& commit);
  Snapshot(const Cache& cache, Revision revision, Client& client);

  // The model's GGUF file or checkpoint folder; nothing if the cache alone lacks a part of it.
  // `file` is the GGUF that was asked for, or empty.
  std::optional<std::filesystem::path> gather(const std::string& file, const Checks& checks);

  // After gather: optional files that are not cached, and that the commit may or may not have.
  [[nodiscard]] const std::vector<std::string>& doubtful() const { return doubtful_; }

 private:
  std::optional<std::filesystem::path> gather_checkpoint(const Checks& checks);
  std::optional<std::filesystem::path> gather_only_gguf(const Checks& checks);
  std::optional<std::filesystem::path> gather_gguf(const std::string& file);
  bool obtain(const std::vector<std::string>& files);
  bool obtain_tokenizer();
  bool obtain_if_any(const std::string& file);
  [[nodiscard]] std::string gguf_advice() const;

  const Cache* cache_;
  Client* client_ = nullptr;
  std::string commit_;
  std::filesystem::path folder_;
  FileSet files_;
  bool listed_ = true;  // False if files_ has only the cached files, and not all of the commit's.
  std::vector<std::string> doubtful_;
};

}  // namespace nextok::model::hub
