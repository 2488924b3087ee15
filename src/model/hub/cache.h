#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace nextok::model::hub {

using FileSet = std::set<std::string>;

// One repository's folder in the Hugging Face cache. Commits and etags must have passed
// is_git_hash(), and revisions and file names is_contained().
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string repo);

  [[nodiscard]] const std::string& repo() const { return repo_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path blob(const std::string& etag) const;
  [[nodiscard]] std::filesystem::path lock(const std::string& etag) const;
  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;

  // The commit that a revision stands for here. A whole hash stands for itself.
  [[nodiscard]] std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;
  // Whether the revision points to this commit, or is known to have done so.
  [[nodiscard]] bool has_pointed_to(const std::string& revision, const std::string& commit) const;
  // Every commit that has a snapshot: the revision's first, then the last written.
  [[nodiscard]] std::vector<std::string> commits(const std::string& revision) const;

  // Puts a blob into a snapshot. The caller holds the blob's lock.
  void link(const std::string& commit, const std::string& file, const std::string& etag) const;

  // The record that a commit has no such file, as opposed to one that was not downloaded.
  [[nodiscard]] bool known_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;

  // All of a commit's files, if huggingface_hub or set_listing() has left a listing of them.
  [[nodiscard]] std::optional<FileSet> listing(const std::string& commit) const;
  void set_listing(const std::string& commit, const FileSet& files) const;
  [[nodiscard]] FileSet downloaded(const std::string& commit) const;

 private:
  [[nodiscard]] std::filesystem::path history_mark(const std::string& revision,
                                                   const std::string& commit) const;

  std::string repo_;
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace nextok::model::hub
