// The input is a byte that picks the format, and then a saved KV cache with a placeholder for each
// checksum. The right ones are filled in, so that damage reaches the code behind them.

#include <array>
#include <bit>
#include <cstring>

#include "fuzz/fuzz.h"
#include "kv/tokens.h"

namespace nextok::fuzz {
namespace {

constexpr std::uint64_t kPlaceholder = 0x4D55'534B'4345'4843;  // "CHECKSUM"

constexpr auto kFormats = std::to_array<kv::Format>({
    {.heads = 1, .head_size = 1, .type = kv::Type::f16},
    {.heads = 2, .head_size = 3, .context = 4},
    {.heads = 1, .head_size = 32, .type = kv::Type::affine8, .group = 32},
    {.heads = 1, .head_size = 32, .type = kv::Type::affine4, .group = 32, .rotate = true},
});

// Turns checksums into placeholders, or else placeholders into checksums.
std::string swap_checksums(std::string save, bool to_placeholders) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at + sizeof sum <= save.size(); at += sizeof sum) {
    std::uint64_t word = 0;
    std::memcpy(&word, &save[at], sizeof word);
    if (word == (to_placeholders ? sum : kPlaceholder)) {
      std::memcpy(&save[at], to_placeholders ? &kPlaceholder : &sum, sizeof word);
      word = sum;
    }
    sum = std::rotl((sum ^ word) * 0x9E37'79B9'7F4A'7C15U, 29) + 1;
  }
  return save;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> saves;
  for (const kv::Format& format : kFormats) {
    const kv::HostCache row = kv::filled(format, saves.empty() ? kv::kPageTokens + 1 : 2);
    const kv::HostCache empty(format);
    const auto both = kv::Cache::batch(std::array<const kv::Cache*, 2>{&empty, &row});
    saves.push_back(static_cast<char>(saves.size()) + swap_checksums(kv::saved(*both), true));
  }
  return saves;
}

void run(std::string_view input) {
  if (input.empty()) {
    return;
  }
  const kv::Format& format = kFormats[static_cast<unsigned char>(input[0]) % kFormats.size()];
  const std::string save = swap_checksums(std::string(input.substr(1)), false);
  kv::HostCache cache = kv::filled(format, 1);
  const std::string before = kv::saved(cache);
  try {
    kv::load(cache, save);
  } catch (const InputError&) {
    require(kv::saved(cache) == before, "a load that fails leaves the cache as it was");
    throw;
  }
  for (std::size_t row = 0; row < cache.rows(); ++row) {
    require(kv::Contents(cache, row).keys.shape.tokens <= format.context, "a row fits the context");
  }
  kv::HostCache copy(format);
  kv::load(copy, kv::saved(cache));
  require(kv::saved(copy) == kv::saved(cache), "a save of what was loaded loads to the same");
}

}  // namespace nextok::fuzz
