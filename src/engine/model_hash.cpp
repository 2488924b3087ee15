#include "engine/model_hash.h"

#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "base/hash.h"
#include "engine/fingerprint.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// The runtime maps the same pages, and the process's resident size would count them twice.
void unmap_pages(std::span<const std::byte> bytes) {
  const std::size_t lead =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % static_cast<std::size_t>(getpagesize());
  madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace

ModelHash::ModelHash(const Model& model, std::size_t threads)
    : tensors_(model.contents().tensors),
      description_(base::Hasher()
                       .add(model.contents().description_hash, model.chat_template().value_or(""),
                            model.tool_template().value_or(""))
                       .value()),
      threads_(threads) {
  for (const std::filesystem::path& path : model.contents().files) {
    files_.emplace_back(path);
  }
}

std::uint64_t ModelHash::of_files() const {
  std::vector<model::Contents::Extent> whole;
  whole.reserve(files_.size());
  for (const OpenFile& file : files_) {
    whole.push_back({.file = whole.size(), .bytes = file.size()});
  }
  return hash(whole, nullptr);
}

std::uint64_t ModelHash::of_contents(const std::atomic<bool>* cancel) const {
  return base::Hasher().add(description_, hash(tensors_, cancel)).value();
}

std::uint64_t ModelHash::hash(std::span<const model::Contents::Extent> extents,
                              const std::atomic<bool>* cancel) const {
  const std::vector<Pages> mapped(files_.begin(), files_.end());
  std::vector<std::span<const std::byte>> ranges;
  for (const auto& [file, offset, bytes] : extents) {
    if (offset + bytes > files_[file].size()) {
      throw InputError("the model's file changed while it was loading");
    }
    ranges.emplace_back(mapped[file].bytes().subspan(offset, bytes));
  }
  return fingerprint_of(ranges, threads_, [cancel](std::span<const std::byte> block) {
    unmap_pages(block);
    if (cancel != nullptr && *cancel) {
      throw Cancelled();
    }
  });
}

}  // namespace nextok::engine
