#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/decode_loop.h"
#include "bench/made_up_vocabulary.h"
#include "bench/rows.h"
#include "bench/sampler.h"
#include "nextok/decode.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kLargestVocabulary = 248'320;
constexpr std::uint32_t kPicks = 1024;

double with_against_without(const SamplingSettings& settings, const RowSet& set, TokenMask mask) {
  const Sampler sampler(settings);
  std::vector<float> working(kLargestVocabulary);
  Samples without;
  Samples with;
  for (std::uint32_t position = 0; position < kPicks; ++position) {
    for (const bool masked : {false, true}) {
      std::ranges::copy(set.rows[position % set.rows.size()], working.begin());
      const PickContext context = {.position = position, .mask = masked ? mask : TokenMask()};
      (masked ? with : without).add(microseconds_of([&] { keep(sampler.pick(working, context)); }));
    }
  }
  return with.median() / without.median();
}

}  // namespace

Figures time_masks(const Progress& progress) {
  progress("classifying a vocabulary");
  const std::vector<TokenInfo> tokens = made_up_tokens(kLargestVocabulary);
  Vocabulary vocabulary;
  Samples building;
  for (int round = 0; round < 5; ++round) {
    building.add(microseconds_of([&] { vocabulary = Vocabulary(tokens, thinking_options()); }));
  }
  Figures figures = {{"classifying 248,320 tokens", building.median() / 1e3, "ms"}};

  const RowSet rows = peaked_rows(kLargestVocabulary);
  for (const bool single_line : {false, true}) {
    PickState state({.settings = {.single_line = single_line}, .vocabulary = vocabulary});
    for (const SamplerCase& test : sampler_cases()) {
      if (test.has_reply || test.alternatives > 0) {
        continue;
      }
      const std::string name =
          std::string(test.name) + (single_line ? ", single_line" : ", standing masks");
      progress(name);
      figures.push_back({name + " against no mask",
                         with_against_without(test.settings, rows, state.mask(kLargestVocabulary)),
                         "x"});
    }
  }
  return figures;
}

}  // namespace nextok::bench
