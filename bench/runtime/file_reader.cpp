#include "bench/runtime/file_reader.h"

#include <sys/mman.h>

#include <algorithm>

#include "bench/harness/timing.h"
#include "model/contents.h"

namespace nextok::bench {
namespace {

// Only this much is kept resident, since the runtime maps the same file and the process's resident
// size would count both mappings.
constexpr std::size_t kChunkBytes = std::size_t{48} << 20U;
constexpr std::size_t kCacheLine = 64;
// On Zen 3, more streams than this gain nothing, and one gets two thirds of the bandwidth.
constexpr std::size_t kStreams = 8;

std::filesystem::path largest_part(const std::filesystem::path& gguf, std::size_t& total) {
  const gguf::File first(gguf);
  const model::Contents contents = model::read_contents(first);
  for (const std::filesystem::path& path : contents.files) {
    const gguf::File part(path);
    for (const gguf::Tensor& tensor : part.tensors()) {
      // A step reads one row of Gemma 4's second embedding, which is half of its file.
      total += tensor.name == "per_layer_token_embd.weight" ? 0 : tensor.bytes;
    }
  }
  return std::ranges::max(contents.files, {}, [](const auto& path) { return file_size(path); });
}

void read_lines(std::span<const std::byte> bytes) {
  // The streams start an odd number of lines apart, so that they use different cache sets.
  const std::size_t lines = bytes.size() / kStreams / kCacheLine;
  const std::size_t length = (lines - std::min(lines, 1 - lines % 2)) * kCacheLine;
  std::byte sum{};
  for (std::size_t offset = 0; offset < length; offset += kCacheLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      const std::byte* line = &bytes[stream * length + offset];
      __builtin_prefetch(line + 512);
      sum ^= *line;
    }
  }
  do_not_optimize(sum);
}

}  // namespace

FileReader::FileReader(const std::filesystem::path& gguf, std::size_t threads)
    : file_(base::File(largest_part(gguf, model_bytes_), "model file " + gguf.string())),
      pool_(threads) {}

double FileReader::time_whole_model() {
  const std::size_t size = std::min(kChunkBytes, file_.bytes().size());
  const std::size_t start = next_ + size <= file_.bytes().size() ? next_ : 0;
  const std::span<const std::byte> chunk = file_.bytes().subspan(start, size);
  next_ = start + size;
  const std::size_t threads = pool_.threads();
  const auto share = [&](std::size_t thread) {
    return chunk.subspan(size / threads * thread, size / threads);
  };
  // An untimed pass takes the page faults and wakes the threads.
  pool_.for_each(threads, [&](std::size_t thread) {
    for (std::size_t offset = 0; offset < size / threads; offset += 4096) {
      do_not_optimize(std::to_integer<int>(share(thread)[offset]));
    }
  });
  const double time = microseconds_of(
      [&] { pool_.for_each(threads, [&](std::size_t thread) { read_lines(share(thread)); }); });
  madvise(const_cast<std::byte*>(chunk.data()), size, MADV_DONTNEED);
  return time * static_cast<double>(model_bytes_) / static_cast<double>(size);
}

}  // namespace nextok::bench
