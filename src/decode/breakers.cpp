#include "decode/breakers.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "decode/vocabulary_tables.h"

namespace nextok::decoding {
namespace {

// Takes the longest token each time, and of equals the last, since a token that only stands in for
// a byte comes early. Nothing if that does not spell the text.
std::optional<std::vector<Token>> spell_greedily(std::string_view text,
                                                 const Vocabulary& vocabulary) {
  std::vector<Token> tokens;
  while (!text.empty()) {
    std::pair<std::size_t, Token> longest = {0, 0};
    VocabularyTables::of(vocabulary).prefixes.for_each_agreeing(vocabulary, text, [&](Token token) {
      if (const std::size_t size = vocabulary.bytes(token).size(); size <= text.size()) {
        longest = std::max(longest, {size, token});
      }
    });
    if (longest.first == 0) {
      return std::nullopt;
    }
    tokens.push_back(longest.second);
    text.remove_prefix(longest.first);
  }
  return tokens;
}

// Each token that holds the breaker, and each that ends with its start, followed by the rest.
void add_spellings(std::string_view breaker, const Vocabulary& vocabulary, TokenSequences& out) {
  std::vector<std::optional<std::vector<Token>>> rests;
  for (std::size_t matched = 1; matched <= breaker.size(); ++matched) {
    rests.push_back(spell_greedily(breaker.substr(matched), vocabulary));
  }
  const VocabularyTables& tables = VocabularyTables::of(vocabulary);
  const std::string_view bytes = tables.bytes;
  std::size_t id = 0;
  for (std::size_t at = bytes.find(breaker.front()); at != std::string_view::npos;
       at = bytes.find(breaker.front(), at + 1)) {
    while (tables.ends[id] <= at) {
      ++id;
    }
    const std::string_view part = bytes.substr(at, std::min(breaker.size(), tables.ends[id] - at));
    const auto& rest = rests[part.size() - 1];
    if (!rest || !breaker.starts_with(part)) {
      continue;
    }
    std::vector<Token>& sequence = out.emplace_back(1, static_cast<Token>(id));
    sequence.insert(sequence.end(), rest->begin(), rest->end());
    if (rest->empty()) {
      at = tables.ends[id] - 1;  // The token is a breaker alone, whatever else it starts.
    }
  }
}

}  // namespace

Sampler sampler_for(SamplingSettings settings, const Vocabulary& vocabulary) {
  if (settings.dry_multiplier == 0 || vocabulary.size() == 0) {
    return Sampler(std::move(settings));
  }
  validate(settings);
  TokenSequences sequences;
  for (const std::string& breaker : settings.dry_sequence_breakers) {
    if (!breaker.empty()) {
      add_spellings(breaker, vocabulary, sequences);
    }
  }
  return Sampler(std::move(settings), std::move(sequences));
}

}  // namespace nextok::decoding
