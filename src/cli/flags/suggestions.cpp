#include "cli/flags/suggestions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/ascii.h"

namespace nextok::cli {
namespace {

constexpr std::size_t kMaxTypedSize = 64;

// Words of Ollama and llama.cpp whose meaning we have under a quite different name.
constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"run", "chat"},
    {"ls", "list"},
    {"remove", "rm"},
    {"delete", "rm"},
    {"download", "pull"},
    {"--format", "--json-schema"},
    {"--num-ctx", "--context"},
    {"--num-predict", "--max-tokens"},
    {"--reverse-prompt", "--stop"},
    {"-md", "--draft"},
    {"--model-draft", "--draft"},
    {"-ctk", "--kv"},
    {"-ctv", "--kv"},
});

// Mistakes in case, in leading dashes and in underscores cost nothing.
std::string normalised(std::string_view word) {
  std::string plain =
      base::lower_case(word.substr(std::min(word.size(), word.find_first_not_of('-'))));
  std::ranges::replace(plain, '_', '-');
  return plain;
}

// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::string_view nearest(std::string_view typed, std::span<const std::string> known) {
  for (const auto& [theirs, ours] : kSynonyms) {
    if (typed == theirs && std::ranges::count(known, ours) != 0) {
      return ours;
    }
  }
  const std::string word = normalised(typed.substr(0, kMaxTypedSize));
  std::string_view best;
  std::size_t least = kMaxTypedSize;
  for (const std::string& name : known) {
    const std::string other = normalised(name);
    const std::size_t distance = edit_distance(word, other);
    const bool is_near = distance <= std::min(word.size(), other.size()) / 3 ||
                         (word.size() >= 3 && (other.starts_with(word) || other.ends_with(word)));
    if (is_near && distance < least) {
      best = name;
      least = distance;
    }
  }
  return best;
}

}  // namespace

std::string advice_for(std::string_view typed, std::span<const std::string> known) {
  const std::string_view name = nearest(typed, known);
  return name.empty() ? " (see --help)" : fmt::format("; did you mean {}?", name);
}

}  // namespace nextok::cli
