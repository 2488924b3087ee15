#include "runtime/saved_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "nextok/error.h"

namespace nextok::runtime {
namespace {

constexpr std::string_view kMagic = "nextok sequence 1: ";
constexpr std::size_t kDigestSize = 16;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string digest_of(std::string_view text) {
  return fmt::format("{:016x}", base::hash(std::as_bytes(std::span(text))));
}

}  // namespace

std::string label_state(const Runtime& runtime, std::size_t layers, std::size_t width) {
  return fmt::format("{} with kv {}, {} layers of width {} and {} tokens", runtime.name(),
                     runtime.cache_type(), layers, width, runtime.vocabulary_size());
}

std::vector<std::byte> seal_state(std::string_view label, std::span<const std::byte> state) {
  const std::string line = fmt::format("{}{}\n", kMagic, label);
  std::vector<std::byte> saved(line.size() + state.size() + kDigestSize);
  auto end = std::ranges::copy(std::as_bytes(std::span(line)), saved.begin()).out;
  end = std::ranges::copy(state, end).out;
  const std::string digest = digest_of(as_text({saved.begin(), end}));
  std::ranges::copy(std::as_bytes(std::span(digest)), end);
  return saved;
}

std::span<const std::byte> open_state(std::string_view label, std::span<const std::byte> saved) {
  const std::string_view text = as_text(saved);
  if (!text.starts_with(kMagic)) {
    throw InputError("the saved state is damaged, or is not a sequence that this version saved");
  }
  const std::string_view body = text.substr(0, text.size() - std::min(text.size(), kDigestSize));
  const std::size_t line_end = body.find('\n');
  if (line_end == std::string_view::npos || digest_of(body) != text.substr(body.size())) {
    throw InputError("the saved state is damaged or cut short: its checksum does not match");
  }
  if (const std::string_view found = body.substr(kMagic.size(), line_end - kMagic.size());
      found != label) {
    throw InputError(fmt::format("the saved state is for {}, not for {}", found, label));
  }
  return saved.first(body.size()).subspan(line_end + 1);
}

}  // namespace nextok::runtime
