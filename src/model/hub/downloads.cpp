#include "model/hub/downloads.h"

#include <optional>
#include <set>
#include <utility>

#include "model/hub/environment.h"
#include "model/hub/snapshot.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> repo_of(const fs::path& folder) {
  constexpr std::string_view kPrefix = "models--";
  std::string repo = folder.filename().string();
  const std::size_t dashes = repo.find("--", kPrefix.size());
  if (!repo.starts_with(kPrefix) || dashes == std::string::npos) {
    return std::nullopt;
  }
  repo = repo.replace(dashes, 2, "/").substr(kPrefix.size());
  return is_repo(repo) ? std::optional(repo) : std::nullopt;
}

// The name that a commit is best known by: main, another branch or tag, or its hash.
std::string revision_of(const Cache& cache, const std::string& commit) {
  if (cache.has_pointed_to(kMainBranch, commit)) {
    return kMainBranch;
  }
  const fs::path refs = cache.folder() / "refs";
  std::set<std::string> names;
  std::error_code none;
  for (const auto& ref : fs::recursive_directory_iterator(refs, none)) {
    if (ref.is_regular_file() && read_trimmed(ref) == commit) {
      names.insert(ref.path().lexically_relative(refs).generic_string());
    }
  }
  return names.empty() ? commit : *names.begin();
}

// A commit's downloaded models, by their GGUF's name. A checkpoint's is empty.
std::map<std::string, FileSet> models_among(const FileSet& files) {
  std::map<std::string, FileSet> models;
  for (const std::string& file : files) {
    if (file.ends_with(".gguf")) {
      models[gguf_parts(file).front()].insert(file);
    } else if (has_safetensors_weights(files) && is_checkpoint_file(file)) {
      models[""].insert(file);
    }
  }
  return models;
}

// A blob that several of its files share counts once.
std::uint64_t size_on_disk(const Cache& cache, const Download& download) {
  std::set<fs::path> counted;
  std::uint64_t bytes = 0;
  for (const auto& [commit, files] : download.files) {
    for (const std::string& file : files) {
      const fs::path blob = fs::canonical(cache.snapshot(commit) / file);
      bytes += counted.insert(blob).second ? fs::file_size(blob) : 0;
    }
  }
  return bytes;
}

void add_models(const Cache& cache, std::vector<Download>& out) {
  std::map<std::string, Download> by_name;
  for (const std::string& commit : cache.commits(kMainBranch)) {
    const std::string revision = revision_of(cache, commit);
    const fs::path folder = cache.snapshot(commit);
    for (auto& [gguf, files] : models_among(cache.downloaded(commit))) {
      const Name name = {.repo = cache.repo(), .file = gguf, .revision = revision};
      const Download first = {.name = name, .path = gguf.empty() ? folder : folder / gguf};
      by_name.try_emplace(name.text(), first).first->second.files[commit] = std::move(files);
    }
  }
  for (auto& [text, download] : by_name) {
    download.bytes = size_on_disk(cache, download);
    out.push_back(std::move(download));
  }
}

void add_partial(const Cache& cache, std::vector<Download>& out) {
  Download partial = {.name = {.repo = cache.repo()}, .path = cache.folder() / "blobs"};
  std::error_code gone;  // A download may finish at any time.
  for (const auto& blob : fs::directory_iterator(partial.path, gone)) {
    const std::uint64_t bytes = blob.file_size(gone);
    if (blob.path().extension() == ".incomplete" && !gone) {
      partial.partial_blobs.push_back(blob);
      partial.bytes += bytes;
    }
  }
  if (!partial.partial_blobs.empty()) {
    out.push_back(std::move(partial));
  }
}

}  // namespace

std::vector<Download> list_downloads() {
  const fs::path root = cache_folder();
  if (!fs::exists(root)) {
    return {};
  }
  std::vector<Download> found;
  for (const auto& folder : fs::directory_iterator(root)) {
    if (const std::optional<std::string> repo = repo_of(folder)) {
      const Cache cache(root, *repo);
      add_models(cache, found);
      add_partial(cache, found);
    }
  }
  return found;
}

}  // namespace nextok::model::hub
