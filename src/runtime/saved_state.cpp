#include "runtime/saved_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "nextok/error.h"

namespace nextok::runtime {
namespace {

constexpr std::string_view kMagic = "nextok sequence 1: ";
constexpr std::size_t kDigestSize = 16;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::span<const std::byte> as_bytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

std::string digest_of(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

}  // namespace

std::string label_state(const Runtime& runtime, std::size_t layers, std::size_t width,
                        std::string_view variant) {
  return fmt::format("{} with kv {}, {} layers of width {} and {} tokens{}{}", runtime.name(),
                     runtime.cache_type(), layers, width, runtime.vocabulary_size(),
                     variant.empty() ? "" : ";", variant);
}

base::ByteStream seal_state(std::string_view label, base::ByteStream state) {
  const std::string line = fmt::format("{}{}\n", kMagic, label);
  const std::size_t size = line.size() + state.size + kDigestSize;
  return {size, [line, state = std::move(state)](const base::ByteSink& sink) {
            const std::uint64_t sum = base::write_hashed(as_bytes(line), state, sink);
            sink(as_bytes(digest_of(sum)));
          }};
}

std::span<const std::byte> open_state(std::string_view label, std::span<const std::byte> saved) {
  const std::string_view text = as_text(saved);
  if (!text.starts_with(kMagic)) {
    throw InputError("the saved state is damaged, or is not a sequence that this version saved");
  }
  const std::string_view body = text.substr(0, text.size() - std::min(text.size(), kDigestSize));
  const std::size_t line_end = body.find('\n');
  if (line_end == std::string_view::npos ||
      digest_of(base::hash(as_bytes(body))) != text.substr(body.size())) {
    throw InputError("the saved state is damaged or cut short: its checksum does not match");
  }
  if (const std::string_view found = body.substr(kMagic.size(), line_end - kMagic.size());
      found != label) {
    const std::string message = fmt::format("the saved state is for {}, not for {}", found, label);
    if (found.substr(0, found.find(';')) == label.substr(0, label.find(';'))) {
      throw StaleState(message);
    }
    throw InputError(message);
  }
  return saved.first(body.size()).subspan(line_end + 1);
}

}  // namespace nextok::runtime
