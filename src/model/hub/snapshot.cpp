#include "model/hub/snapshot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/hub/environment.h"
#include "model/hub/gguf_choice.h"
#include "model/hub/name.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kSentencePiece = "tokenizer.model";
constexpr const char* kAddedTokens = "added_tokens.json";
constexpr const char* kIndex = "model.safetensors.index.json";
constexpr std::array kOptionalFiles = {"generation_config.json", "tokenizer_config.json",
                                       "special_tokens_map.json", "chat_template.jinja"};
// These files are so rare that a cache without them is not reported as possibly incomplete.
constexpr std::array kRareFiles = {"additional_chat_templates/tool_use.jinja", "chat_template.json",
                                   "hadamard_packing.json"};
constexpr std::size_t kMaxFilesShown = 30;

std::vector<std::string> shards(const fs::path& index_file, const std::string& repo) {
  const auto index = nlohmann::json::parse(read_trimmed(index_file), nullptr, false);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object() || map->empty()) {
    throw InputError(fmt::format("{} of {} has no weight_map", kIndex, repo));
  }
  FileSet names;
  for (const auto& shard : *map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : shard.type_name();
    if (!is_contained(name) || name.find('/') != std::string::npos ||
        !name.ends_with(".safetensors")) {
      throw InputError(
          fmt::format("{} of {} names the shard '{}', which is not a .safetensors file beside it",
                      kIndex, repo, printable(name)));
    }
    names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace

bool has_safetensors_weights(const FileSet& files) {
  return files.contains(kWeights) || files.contains(kIndex);
}

bool is_checkpoint_file(const std::string& file) {
  const auto is_among = [&](const auto& names) { return std::ranges::count(names, file) != 0; };
  const bool is_shard = file.ends_with(".safetensors") && file.find("-of-") != std::string::npos &&
                        file.find('/') == std::string::npos;
  return is_shard ||
         is_among(
             std::array{kConfig, kWeights, kIndex, kTokenizer, kSentencePiece, kAddedTokens}) ||
         is_among(kOptionalFiles) || is_among(kRareFiles);
}

Snapshot::Snapshot(const Cache& cache, const std::string& commit)
    : cache_(&cache), commit_(commit), folder_(cache.snapshot(commit)) {
  std::optional<FileSet> listing = cache.listing(commit);
  listed_ = listing.has_value();
  files_ = listing ? std::move(*listing) : cache.downloaded(commit);
}

Snapshot::Snapshot(const Cache& cache, Revision revision, Client& client)
    : cache_(&cache),
      client_(&client),
      commit_(std::move(revision.commit)),
      folder_(cache.snapshot(commit_)),
      files_(std::move(revision.files)) {}

std::optional<fs::path> Snapshot::gather(const Name& name, const Checks& checks) {
  if (!name.file.empty()) {
    checks.gguf();
    return gather_gguf(name.file);
  }
  if (name.tag.empty() && has_safetensors_weights(files_)) {
    return gather_checkpoint(checks);
  }
  return gather_chosen_gguf(name.tag, checks);
}

// The weights come last. A model is then refused before the long download, and an interrupted
// download always lacks a required file, so it never looks complete.
std::optional<fs::path> Snapshot::gather_checkpoint(const Checks& checks) {
  if (!obtain({kConfig})) {
    return std::nullopt;
  }
  checks.config(folder_);
  const auto settled = [this](const char* file) { return obtain_if_any(file); };
  const auto settled_if_listed = [this](const char* file) {
    return !files_.contains(file) || obtain({file});
  };
  if (!obtain_tokenizer() || !std::ranges::all_of(kOptionalFiles, settled) ||
      !std::ranges::all_of(kRareFiles, settled_if_listed)) {
    return std::nullopt;
  }
  const bool whole = files_.contains(kWeights)
                         ? obtain({kWeights})
                         : obtain({kIndex}) && obtain(shards(folder_ / kIndex, cache_->repo()));
  return whole ? std::optional(folder_) : std::nullopt;
}

std::optional<fs::path> Snapshot::gather_chosen_gguf(const std::string& tag, const Checks& checks) {
  const std::vector<std::string> models = gguf_models(files_);
  const std::vector<std::string> chosen = choose_gguf(models, tag);
  if (client_ != nullptr && chosen.size() != 1) {
    std::string fault = "has no safetensors checkpoint";
    if (!tag.empty()) {
      fault = fmt::format("has {} GGUF for '{}'", chosen.empty() ? "no" : "more than one", tag);
    }
    if (models.empty()) {
      fault += tag.empty() ? " and no GGUF file" : ", nor any other: leave out the tag";
    }
    throw InputError(fmt::format("{} {}{}", cache_->repo(), fault,
                                 gguf_advice(chosen.empty() ? models : chosen)));
  }
  // Without a listing, the one GGUF in the cache may be one of many on the hub, or stand beside a
  // checkpoint. These marks say that a bare name has led to it.
  const bool is_known = listed_ || (models.size() == 1 && cache_->known_absent(commit_, kWeights) &&
                                    cache_->known_absent(commit_, kIndex));
  if (chosen.size() != 1 || (!is_known && tag.empty())) {
    return std::nullopt;
  }
  guessed_ = !is_known;
  checks.gguf();
  return gather_gguf(chosen.front());
}

std::optional<fs::path> Snapshot::gather_gguf(const std::string& file) {
  const std::vector<std::string> parts = gguf_parts(file);
  if (!obtain(parts)) {
    return std::nullopt;
  }
  if (client_ != nullptr) {
    cache_->set_listing(commit_, files_);  // With it, a tag means the same file offline.
  }
  // Not the blob's path: llama.cpp finds the other parts by the name of the first.
  return folder_ / parts.front();
}

bool Snapshot::obtain_tokenizer() {
  // A cache that another tool filled may lack a tokenizer.json that the repository has.
  const bool lacks_json =
      !files_.contains(kTokenizer) &&
      (client_ != nullptr || listed_ || cache_->known_absent(commit_, kTokenizer));
  if (lacks_json && files_.contains(kSentencePiece)) {
    return obtain({kSentencePiece}) && obtain_if_any(kTokenizer) && obtain_if_any(kAddedTokens);
  }
  return obtain({kTokenizer});
}

// Whether all the files are now in the snapshot.
bool Snapshot::obtain(const std::vector<std::string>& files) {
  const auto cached = [this](const std::string& file) { return fs::exists(folder_ / file); };
  if (client_ == nullptr) {
    return std::ranges::all_of(files, cached);
  }
  for (const std::string& file : files) {
    if (!files_.contains(file)) {
      throw InputError(fmt::format("{} has no file '{}'{}", cache_->repo(), printable(file),
                                   gguf_advice(gguf_models(files_))));
    }
  }
  for (const std::string& file : files) {
    if (!cached(file)) {
      client_->download(commit_, file);
    }
  }
  return true;
}

bool Snapshot::obtain_if_any(const std::string& file) {
  if (files_.contains(file)) {
    return obtain({file});
  }
  if (client_ != nullptr) {
    cache_->mark_absent(commit_, file);
  } else if (!listed_ && !cache_->known_absent(commit_, file)) {
    doubtful_.push_back(file);
  }
  return true;
}

std::string Snapshot::gguf_advice(std::vector<std::string> models) const {
  if (models.empty()) {
    return {};
  }
  if (models.size() > kMaxFilesShown) {
    const std::size_t more = models.size() - kMaxFilesShown;
    models.resize(kMaxFilesShown);
    models.push_back(fmt::format("and {} more", more));
  }
  return fmt::format("; name one of its GGUF files, as in {}:{} (it has {})", cache_->repo(),
                     models.front(), fmt::join(models, ", "));
}

}  // namespace nextok::model::hub
