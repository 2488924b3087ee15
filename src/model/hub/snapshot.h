#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/hub/cache.h"
#include "model/hub/client.h"
#include "model/hub/fetch.h"

namespace nextok::model::hub {

bool has_safetensors_weights(const FileSet& files);

// Whether a checkpoint's download takes this file, where a repository has it.
bool is_checkpoint_file(const std::string& file);

// A commit's files, from the cache alone or with a client to download them. Chooses the files that
// make up a model, so that "is it cached?" and "what must be downloaded?" cannot disagree.
class Snapshot {
 public:
  Snapshot(const Cache& cache, const std::string& commit);
  Snapshot(const Cache& cache, Revision revision, Client& client);

  // The model's GGUF file or checkpoint folder; nothing if the cache alone lacks a part of it.
  std::optional<std::filesystem::path> gather(const Name& name, const Checks& checks);

  // After gather: optional files that are not cached, and that the commit may or may not have.
  [[nodiscard]] const std::vector<std::string>& doubtful() const { return doubtful_; }
  // After gather: the GGUF was chosen among the cached files, since the others are not known.
  [[nodiscard]] bool guessed() const { return guessed_; }
  [[nodiscard]] bool is_certain() const { return doubtful_.empty() && !guessed_; }

 private:
  std::optional<std::filesystem::path> gather_checkpoint(const Checks& checks);
  std::optional<std::filesystem::path> gather_chosen_gguf(const std::string& tag,
                                                          const Checks& checks);
  std::optional<std::filesystem::path> gather_gguf(const std::string& file);
  bool obtain(const std::vector<std::string>& files);
  bool obtain_tokenizer();
  bool obtain_if_any(const std::string& file);
  [[nodiscard]] std::string gguf_advice(std::vector<std::string> models) const;

  const Cache* cache_;
  Client* client_ = nullptr;
  std::string commit_;
  std::filesystem::path folder_;
  FileSet files_;
  bool listed_ = true;  // False if files_ has only the cached files, and not all of the commit's.
  std::vector<std::string> doubtful_;
  bool guessed_ = false;
};

}  // namespace nextok::model::hub
