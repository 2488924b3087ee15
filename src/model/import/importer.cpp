#include "model/import/importer.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <set>

#include "gguf/keys.h"
#include "gguf/writer.h"
#include "model/digest.h"
#include "model/file_lock.h"
#include "model/import/families/families.h"
#include "model/import/generation_config.h"
#include "model/import/safetensors.h"
#include "model/import/supplement.h"
#include "model/import/vocabulary.h"
#include "model/import/weights.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

// Files up to this size are known by their contents, and larger ones by their size and times.
constexpr off_t kMaxHashedFileBytes = off_t{1} << 20U;

fs::path cache_root() {
  for (const auto& [variable, below] :
       {std::pair{"NEXTOK_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "nextok"},
        std::pair{"HOME", ".cache/nextok"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      return fs::absolute(value) / below;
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

// The place in the import cache for one checkpoint folder and weight type. A stamp beside the GGUF
// records the state of the folder that it was made from, so a changed checkpoint replaces its
// earlier import rather than adding to the cache.
class CachedImport {
 public:
  // Takes the folder's fingerprint now: a change during the import then makes the result stale.
  CachedImport(const fs::path& folder, WeightType weights) {
    try {
      const fs::path source = fs::canonical(folder);
      Digest place(Digest::Kind::sha256);
      place.add(source.string());
      gguf_ = cache_root() / "imports" / place.hex().substr(0, 16) /
              fmt::format("{}-{}.gguf", readable_name(source), type_name(weights));
      fingerprint_ = fingerprint(source);
    } catch (const fs::filesystem_error& error) {
      throw InputError(fmt::format("cannot read {}: {}", folder.string(), error.code().message()));
    }
  }

  // Makes an import that was written without this feature stale.
  void require(const std::string& feature) { fingerprint_ += "+" + feature; }

  [[nodiscard]] const fs::path& gguf() const { return gguf_; }

  // Needs no lock and no write permission.
  [[nodiscard]] bool is_current() const {
    std::ifstream file(sibling(".stamp"));
    std::string line;
    return std::getline(file, line) && line == stamp();
  }

  // Calls `write` with a scratch path and puts its file in place, unless another process gets
  // there first.
  void fill(const std::function<void(const fs::path&)>& write, const Reporter& reporter) const {
    const FileLock lock(sibling(".lock"), reporter);
    if (is_current()) {
      return;
    }
    // Under the lock a fixed name is safe, and the next import overwrites what a killed one left.
    const fs::path partial = sibling(".partial");
    std::error_code error;
    try {
      write(partial);
    } catch (...) {
      fs::remove(partial, error);
      throw;
    }
    fs::remove(sibling(".stamp"), error);
    fs::rename(partial, gguf_, error);
    if (error) {
      throw Error(fmt::format("cannot write {}: {}", gguf_.string(), error.message()));
    }
    if (!(std::ofstream(sibling(".stamp")) << stamp() << '\n' << std::flush)) {
      throw Error(fmt::format("cannot write {}", sibling(".stamp").string()));
    }
  }

 private:
  [[nodiscard]] fs::path sibling(const char* extension) const {
    return fs::path(gguf_).replace_extension(extension);
  }

  // The stamp has the GGUF's size, so a file that was cut short or deleted is imported again.
  [[nodiscard]] std::string stamp() const {
    std::error_code missing;
    return fmt::format("{} {} {}", gguf::kImportVersion, fingerprint_,
                       fs::file_size(gguf_, missing));
  }

  fs::path gguf_;
  std::string fingerprint_;
};

}  // namespace

void check_importable(const fs::path& folder) { map_checkpoint(folder, {}); }

fs::path import_checkpoint(const fs::path& folder, WeightType weights, const Reporter& reporter) {
  CachedImport cached(folder, weights);
  const Supplement supplement = read_supplement(folder);
  if (!supplement.empty()) {
    cached.require("supplement");
  }
  if (cached.is_current()) {
    return cached.gguf();
  }

  // The whole header is built first, so that a refusal leaves the cache untouched. The sizes in
  // config.json are checked against the stored tensors before they size any allocation.
  check_importable(folder);
  StoredTensors stored = list_tensors(folder);
  ModelMap model = map_checkpoint(folder, stored);
  const std::vector<PlannedTensor> plan = plan_tensors(model, std::move(stored));
  gguf::Writer& writer = model.header;
  writer.set(gguf::kImportVersionKey, gguf::kImportVersion);
  write_generation_config(folder, writer);
  write_vocabulary(folder, model.dimensions.vocabulary, writer);
  declare_weights(plan, weights, writer);
  for (const ComputedTensor& tensor : model.computed) {
    writer.declare_tensor(tensor.name, gguf::TensorType::f32, 1, tensor.values.size());
  }
  write_supplement(supplement, writer);

  cached.fill(
      [&](const fs::path& path) {
        writer.start(path);
        append_weights(plan, weights, writer, reporter);
        for (const ComputedTensor& tensor : model.computed) {
          writer.append(std::as_bytes(std::span(tensor.values)));
          writer.end_tensor();
        }
        writer.finish();
      },
      reporter);
  return cached.gguf();
}

}  // namespace nextok::model
