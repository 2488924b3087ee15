#include "model/import/cached_import.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

#include "gguf/keys.h"
#include "model/digest.h"
#include "model/file_lock.h"
#include "model/import/supplement.h"
#include "model/import/vocabulary.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

// Files up to this size are known by their contents, and larger ones by their size and times.
constexpr off_t kMaxHashedFileBytes = off_t{1} << 20U;
constexpr std::size_t kPlaceDigits = 16;

fs::path imports_folder() {
  for (const auto& [variable, below] :
       {std::pair{"NEXTOK_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "nextok"},
        std::pair{"HOME", ".cache/nextok"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      return fs::absolute(value) / below / "imports";
    }
  }
  throw InputError("no folder for the import cache: set NEXTOK_CACHE, XDG_CACHE_HOME or HOME");
}

// A readable name, for people who look into the cache. The hub keeps a model in
// models--OWNER--NAME/snapshots/COMMIT.
std::string readable_name(const fs::path& folder) {
  std::string name = folder.filename().string();
  if (folder.parent_path().filename() == "snapshots") {
    const std::string repository = folder.parent_path().parent_path().filename().string();
    if (repository.starts_with("models--")) {
      name = repository.substr(repository.rfind("--") + 2);
    }
  }
  name.resize(std::min<std::size_t>(name.size(), 100));
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; },
      '-');
  return name;
}

std::string_view type_name(WeightType weights) {
  if (weights == WeightType::q8_0) {
    return "q8_0";
  }
  return weights == WeightType::f16 ? "f16" : "f32";
}

bool is_read_by_import(const fs::path& file) {
  static const std::set<fs::path> kNames = {
      "chat_template.jinja",          "config.json",         "generation_config.json",
      "special_tokens_map.json",      "tokenizer.json",      "tokenizer_config.json",
      "model.safetensors.index.json", kProcessorTemplateFile};
  // These two are read only where there is no tokenizer.json.
  if (file.filename() == "tokenizer.model" || file.filename() == "added_tokens.json") {
    return !fs::exists(file.parent_path() / "tokenizer.json");
  }
  return file.extension() == ".safetensors" || kNames.contains(file.filename());
}

// A copy or an unpacked archive can keep the modification time, but not the change time.
timespec change_time(const struct stat& status) {
#ifdef __APPLE__
  return status.st_ctimespec;
#else
  return status.st_ctim;
#endif
}

std::string fingerprint(const fs::path& folder) {
  Digest digest(Digest::Kind::sha256);
  std::set<fs::path> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const fs::path& file) { return !is_read_by_import(file); });
  if (fs::exists(folder / kToolTemplateFile)) {
    files.insert(folder / kToolTemplateFile);
  }
  for (const fs::path& file : files) {
    struct stat status = {};
    const bool regular = stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    digest.add(fmt::format("\n{} {} ", file.filename().string(), status.st_size));
    if (regular && status.st_size <= kMaxHashedFileBytes) {
      digest.add_file(file, "", {});
    } else {
      const timespec time = change_time(status);
      digest.add(fmt::format("{} {} {}", status.st_ino, time.tv_sec, time.tv_nsec));
    }
  }
  return digest.hex();
}

// The name of the folder that holds a checkpoint's imports.
std::string place_of(const fs::path& canonical_source) {
  Digest place(Digest::Kind::sha256);
  place.add(canonical_source.string());
  return place.hex().substr(0, kPlaceDigits);
}

// A link is not a place, since what it leads to is outside the cache.
bool is_place(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename().string();
  return fs::is_directory(entry.symlink_status()) && name.size() == kPlaceDigits &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

fs::path sibling(fs::path gguf, const char* extension) { return gguf.replace_extension(extension); }

// The weight type that ends the name of an import's file, or nothing for any other file.
std::string weights_of(const fs::path& file) {
  for (const WeightType type : {WeightType::q8_0, WeightType::f16, WeightType::f32}) {
    if (file.stem().string().ends_with(fmt::format("-{}", type_name(type)))) {
      return std::string(type_name(type));
    }
  }
  return {};
}

// It is the stamp's second line.
fs::path recorded_source(const fs::path& gguf) {
  std::ifstream file(sibling(gguf, ".stamp"));
  std::string line;
  return std::getline(file, line) && std::getline(file, line) ? line : "";
}

}  // namespace

CachedImport::CachedImport(const fs::path& folder, WeightType weights) {
  try {
    source_ = fs::canonical(folder);
    gguf_ = imports_folder() / place_of(source_) /
            fmt::format("{}-{}.gguf", readable_name(source_), type_name(weights));
    fingerprint_ = fingerprint(source_);
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("cannot read {}: {}", folder.string(), error.code().message()));
  }
}

bool CachedImport::is_current() const {
  std::ifstream file(sibling(gguf_, ".stamp"));
  std::string line;
  return std::getline(file, line) && line == stamp();
}

void CachedImport::fill(const std::function<void(const fs::path&)>& write,
                        const Reporter& reporter) const {
  const FileLock lock(sibling(gguf_, ".lock"), reporter);
  if (is_current()) {
    return;
  }
  // Under the lock a fixed name is safe, and the next import overwrites what a killed one left.
  const fs::path partial = sibling(gguf_, ".partial");
  std::error_code error;
  try {
    write(partial);
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
  const fs::path stamp_file = sibling(gguf_, ".stamp");
  fs::remove(stamp_file, error);
  fs::rename(partial, gguf_, error);
  if (error) {
    throw Error(fmt::format("cannot write {}: {}", gguf_.string(), error.message()));
  }
  if (!(std::ofstream(stamp_file) << stamp() << '\n' << source_.string() << '\n' << std::flush)) {
    throw Error(fmt::format("cannot write {}", stamp_file.string()));
  }
}

// The stamp has the GGUF's size, so a file that was cut short or deleted is imported again.
std::string CachedImport::stamp() const {
  std::error_code missing;
  return fmt::format("{} {} {}", gguf::kImportVersion, fingerprint_, fs::file_size(gguf_, missing));
}

bool StoredImport::is_of(const fs::path& folder) const {
  std::error_code error;
  const fs::path whole = fs::weakly_canonical(fs::absolute(folder, error), error);
  return !error && gguf.parent_path().filename() ==
                       place_of(whole.has_filename() ? whole : whole.parent_path());
}

std::vector<StoredImport> list_imports() {
  const fs::path root = imports_folder();
  if (!fs::exists(root)) {
    return {};
  }
  std::map<fs::path, std::uint64_t> sizes;
  for (const auto& place : fs::directory_iterator(root)) {
    if (!is_place(place)) {
      continue;
    }
    for (const auto& file : fs::directory_iterator(place)) {
      const fs::path extension = file.path().extension();
      if ((extension == ".gguf" || extension == ".partial") && file.is_regular_file() &&
          !weights_of(file).empty()) {
        sizes[sibling(file, ".gguf")] += file.file_size();
      }
    }
  }
  std::vector<StoredImport> found;
  found.reserve(sizes.size());
  for (const auto& [gguf, bytes] : sizes) {
    found.push_back({gguf, recorded_source(gguf), weights_of(gguf), bytes});
  }
  return found;
}

void remove_import(const StoredImport& stored, const Reporter& reporter) {
  const FileLock lock(sibling(stored.gguf, ".lock"), reporter);
  for (const char* extension : {".stamp", ".gguf", ".partial", ".lock"}) {
    fs::remove(sibling(stored.gguf, extension));
  }
  std::error_code not_empty;
  fs::remove(stored.gguf.parent_path(), not_empty);
}

}  // namespace nextok::model
