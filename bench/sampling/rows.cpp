#include "bench/sampling/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string_view>

#include "bench/harness/report.h"
#include "cli/terminal/console.h"
#include "gguf/file.h"
#include "nextok/sampling.h"
#include "runtime/load_tokenizer.h"
#include "runtime/runtime.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kRows = 16;
constexpr int kPeaks = 200;

std::vector<float> flat_row(std::mt19937& random, std::size_t vocabulary) {
  std::normal_distribution<float> normal(0, 2.5F);
  std::vector<float> row(vocabulary);
  std::ranges::generate(row, [&] { return normal(random); });
  return row;
}

std::vector<float> peaked_row(std::mt19937& random, std::size_t vocabulary) {
  std::vector<float> row = flat_row(random, vocabulary);
  std::uniform_int_distribution<std::size_t> id(0, vocabulary - 1);
  std::normal_distribution<float> noise(0, 0.25F);
  // The highest peaks are written last, so that a repeated id cannot overwrite them.
  for (int rank = kPeaks; rank >= 1; --rank) {
    row[id(random)] = 22 - 2.2F * std::log(static_cast<float>(rank)) + noise(random);
  }
  return row;
}

template <class MakeRow>
RowSet rows_of(std::string kind, std::size_t vocabulary, const MakeRow& make_row) {
  std::mt19937 random(1);
  RowSet set = {.kind = std::move(kind)};
  for (std::size_t i = 0; i < kRows; ++i) {
    set.rows.push_back(make_row(random, vocabulary));
  }
  return set;
}

constexpr std::size_t kRowsForEachPrompt = 32;

// From text that leaves few choices to text that leaves many.
constexpr std::array<std::string_view, 4> kPrompts = {
    "def merge_sorted(left, right):\n",
    "Question: Why is the sky blue?\nAnswer:",
    "Three things to remember before a first job interview:\n",
    "The lighthouse keeper had not seen a ship in nine years, until",
};

}  // namespace

RowSet peaked_rows(std::size_t vocabulary) { return rows_of("peaked", vocabulary, peaked_row); }

std::vector<RowSet> synthetic_rows() {
  std::vector<RowSet> sets;
  for (const std::size_t vocabulary : {49'152U, 151'936U, 248'320U}) {
    sets.push_back(peaked_rows(vocabulary));
    sets.push_back(rows_of("flat", vocabulary, flat_row));
  }
  return sets;
}

RowSet real_rows(const std::filesystem::path& gguf) {
  show_progress("the model's rows");
  const auto runtime = runtime::load(gguf, {.context = 256, .cancel = &cli::interrupt_flag()});
  const tokenizer::Pipeline tokenizer = runtime::load_tokenizer(gguf::File(gguf));
  const Sampler sampler({.temperature = 0.8, .top_k = 40, .seed = 1});
  RowSet set = {.kind = "real"};
  for (const std::string_view prompt : kPrompts) {
    runtime->trim(0, 0);
    std::vector<Token> pending = tokenizer.encode(prompt, {.add_bos = true});
    for (std::size_t i = 0; i < kRowsForEachPrompt; ++i) {
      const runtime::Feed feed = {.tokens = pending};
      runtime->forward({&feed, 1});
      const std::span<const float> row = runtime->logits(0);
      set.rows.emplace_back(row.begin(), row.end());
      pending = {sampler.pick(row, {.position = static_cast<std::uint32_t>(set.rows.size())})};
    }
  }
  return set;
}

}  // namespace nextok::bench
