#include "engine/model_hash.h"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "base/hash.h"
#include "engine/fingerprint.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Unmaps a hashed block: the runtime maps the same pages, and the resident size would count them
// twice. A page fault also maps neighbours within a huge page, so those are unmapped too.
void unmap_around(std::span<const std::byte> block, std::span<const std::byte> file) {
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(block.data()) -
                             reinterpret_cast<std::uintptr_t>(file.data());
  if (offset < file.size()) {  // Otherwise the block is in another file of a split model.
    const std::size_t start =
        (std::max(offset, kHugePageBytes) / kHugePageBytes - 1) * kHugePageBytes;
    const std::size_t end = std::min(offset + block.size() + kHugePageBytes, file.size());
    madvise(const_cast<std::byte*>(&file[start]), end - start, MADV_DONTNEED);
  }
}

}  // namespace

ModelHash::ModelHash(const ModelData& model, std::size_t threads)
    : tensors_(model.contents().tensors),
      layout_(model.contents().layout),
      description_(
          base::Hasher().add(model.contents().description_hash, model.chat_sources()).value()),
      threads_(threads) {
  for (const std::filesystem::path& path : model.contents().files) {
    files_.emplace_back(path, "model file " + path.string());
  }
}

std::uint64_t ModelHash::of_files() const {
  std::vector<model::Contents::Extent> whole;
  whole.reserve(files_.size());
  for (const base::File& file : files_) {
    whole.push_back({.file = whole.size(), .bytes = file.size()});
  }
  if (layout_.tensors_end > files_.front().size()) {
    throw InputError("the model's file changed while it was loading");
  }
  const base::MappedFile first(files_.front());
  std::vector<std::byte> start = model::header_without_supplement(layout_, first.bytes());
  if (!start.empty()) {
    // Pad the header's last block with data, so that blocks align as in a file with no supplement.
    const auto data = first.bytes().subspan(std::min(layout_.data_start, whole.front().bytes));
    const auto fill =
        data.first(std::min(data.size(), kFingerprintBlock - start.size() % kFingerprintBlock));
    start.insert(start.end(), fill.begin(), fill.end());
    const std::uint64_t rest = data.size() - fill.size();
    whole.front() = {.offset = whole.front().bytes - rest, .bytes = rest};
  }
  return hash(start, whole, nullptr);
}

std::uint64_t ModelHash::of_contents(const std::atomic<bool>* cancel) const {
  return base::Hasher().add(description_, hash({}, tensors_, cancel)).value();
}

std::uint64_t ModelHash::hash(std::span<const std::byte> start,
                              std::span<const model::Contents::Extent> extents,
                              const std::atomic<bool>* cancel) const {
  const std::vector<base::MappedFile> mapped(files_.begin(), files_.end());
  std::vector<std::span<const std::byte>> ranges = {start};
  for (const auto& [file, offset, bytes] : extents) {
    if (offset + bytes > files_[file].size()) {
      throw InputError("the model's file changed while it was loading");
    }
    ranges.emplace_back(mapped[file].bytes().subspan(offset, bytes));
  }
  return fingerprint_of(ranges, threads_, [&](std::span<const std::byte> block) {
    for (const base::MappedFile& file : mapped) {
      unmap_around(block, file.bytes());
    }
    if (cancel != nullptr && *cancel) {
      throw Cancelled();
    }
  });
}

}  // namespace nextok::engine
