#include <array>
#include <string_view>

#include "bench/rows.h"
#include "model/gguf_file.h"
#include "model/tokenizer.h"
#include "nextok/sampling.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kRowsForEachPrompt = 32;

// From text that leaves few choices to text that leaves many.
constexpr std::array<std::string_view, 4> kPrompts = {
    "def merge_sorted(left, right):\n",
    "Question: Why is the sky blue?\nAnswer:",
    "Three things to remember before a first job interview:\n",
    "The lighthouse keeper had not seen a ship in nine years, until",
};

}  // namespace

RowSet real_rows(const std::filesystem::path& gguf, runtime::Runtime& runtime) {
  const model::Tokenizer tokenizer{model::GgufFile(gguf)};
  const Sampler sampler({.temperature = 0.8, .top_k = 40, .seed = 1});
  RowSet set = {.kind = "real"};
  for (const std::string_view prompt : kPrompts) {
    runtime.trim(0, 0);
    std::vector<Token> pending = tokenizer.encode(prompt, {.add_bos = true});
    for (std::size_t i = 0; i < kRowsForEachPrompt; ++i) {
      const runtime::Feed feed = {.tokens = pending};
      runtime.forward({&feed, 1});
      const std::span<const float> row = runtime.logits(0);
      set.rows.emplace_back(row.begin(), row.end());
      pending = {sampler.pick(row, {.position = static_cast<std::uint32_t>(set.rows.size())})};
    }
  }
  return set;
}

}  // namespace nextok::bench
