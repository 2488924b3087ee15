#include "tokenizer/bpe/merge_table.h"

#include <fmt/format.h>

#include <bit>
#include <set>

namespace nextok::tokenizer {
namespace {

// Maps higher scores to lower ranks, and equal ones to one rank.
std::uint32_t rank_of_score(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score == 0 ? 0.0F : score);
  return (bits >> 31U) != 0 ? bits : 0x7FFFFFFFU - bits;
}

}  // namespace

MergeTable::MergeTable(const Definition& definition, const base::StringList& bytes,
                       const std::vector<bool>& is_text)
    : bytes_(&bytes),
      alphabet_(definition.alphabet),
      ignores_merges_(definition.ignores_merges),
      entries_(std::bit_ceil(2 * bytes.size() + 2 - bytes.size() / 8)),
      shift_(std::countl_zero(std::uint64_t{entries_.size()}) + 1),
      is_whole_(bytes.size()) {
  byte_tokens_.fill(kNoToken);
  add_tokens(definition, is_text);
  add_merges(definition, is_text);
}

// Calls `visit` with each index below `count`, its bytes, and their entry. `write` appends an
// index's bytes, and none to skip it. A large table is not in the CPU's cache, so the entries of a
// batch are fetched together.
template <class Write, class Visit>
void MergeTable::visit_entries(std::size_t count, const Write& write, const Visit& visit) {
  constexpr std::size_t kBatch = 32;
  PaddedText buffer;
  std::array<std::size_t, kBatch + 1> starts = {};
  std::array<std::size_t, kBatch> homes = {};
  for (std::size_t first = 0; first < count; first += kBatch) {
    const std::size_t size = std::min(kBatch, count - first);
    const std::string_view batch = buffer.assign([&](std::string& out) {
      for (std::size_t at = 0; at < size; ++at) {
        write(first + at, out);
        starts[at + 1] = out.size();
      }
    });
    const auto item = [&](std::size_t at) {
      return batch.substr(starts[at], starts[at + 1] - starts[at]);
    };
    for (std::size_t at = 0; at < size; ++at) {
      homes[at] = prefetch(item(at));
    }
    for (std::size_t at = 0; at < size; ++at) {
      if (!item(at).empty()) {
        visit(first + at, item(at), entries_[place_of(item(at), homes[at])]);
      }
    }
  }
}

void MergeTable::add_tokens(const Definition& definition, const std::vector<bool>& is_text) {
  const bool is_sentencepiece = alphabet_ == Alphabet::sentencepiece;
  const bool uses_scores = is_sentencepiece && definition.merges.empty();
  const auto write = [&](std::size_t id, std::string& out) {
    const std::string_view bytes = (*bytes_)[id];
    const bool is_byte = definition.types[id] == TokenType::byte;
    if (bytes.size() == 1 && (is_byte || (is_text[id] && byte_token(bytes[0]) == kNoToken))) {
      byte_tokens_[static_cast<std::uint8_t>(bytes[0])] = static_cast<Token>(id);
    }
    out += is_text[id] ? bytes : std::string_view();
  };
  visit_entries(bytes_->size(), write, [&](std::size_t id, std::string_view bytes, Entry& entry) {
    if (entry.head != 0) {
      throw InputError(fmt::format("{} has the token {:.64?} twice", definition.origin,
                                   definition.spellings[id]));
    }
    entry = {.head = head_of(bytes), .token = static_cast<Token>(id)};
    if (uses_scores) {
      entry.rank = rank_of_score(definition.scores.empty() ? 0 : definition.scores[id]);
    }
    for (std::size_t at = 1; is_sentencepiece && at < bytes.size(); ++at) {
      joins_[pair_index(bytes[at - 1], bytes[at])] = true;
    }
  });
}

void MergeTable::add_merges(const Definition& definition, const std::vector<bool>& is_text) {
  // A merge may make a marker, which is no error, though it never applies.
  std::set<std::string_view> markers;
  for (std::size_t id = 0; definition.checks_merges && id < is_text.size(); ++id) {
    if (!is_text[id]) {
      markers.insert(definition.spellings[id]);
    }
  }
  merges_.resize(definition.merges.size());
  const auto space_in = [](std::string_view merge) {
    return std::min(merge.find(' ', 1), merge.size());
  };
  const auto skip = [&](std::size_t rank) {
    std::string joined(definition.merges[rank]);
    if (definition.checks_merges && !markers.contains(joined.erase(space_in(joined), 1))) {
      throw InputError(fmt::format("{}: the merge {:.64?} does not join two tokens into a third",
                                   definition.origin, definition.merges[rank]));
    }
  };
  const auto write = [&](std::size_t rank, std::string& out) {
    const std::string_view merge = definition.merges[rank];
    const std::size_t space = space_in(merge);
    const std::size_t start = out.size();
    const bool has_left =
        space + 1 < merge.size() && append_bytes(alphabet_, merge.substr(0, space), out);
    merges_[rank].left_size = static_cast<std::uint32_t>(out.size() - start);
    if (!has_left || !append_bytes(alphabet_, merge.substr(space + 1), out)) {
      out.resize(start);
      skip(rank);
    }
  };
  visit_entries(merges_.size(), write, [&](std::size_t rank, std::string_view, Entry& entry) {
    if (entry.head == 0) {
      skip(rank);
      return;
    }
    // Of a merge that is listed twice, the later counts, as in tokenizers.
    std::uint32_t* link = &entry.rank;
    while (*link != kNoMerge && merges_[*link].left_size != merges_[rank].left_size) {
      link = &merges_[*link].next;
    }
    merges_[rank].next = *link == kNoMerge ? kNoMerge : merges_[*link].next;
    *link = static_cast<std::uint32_t>(rank);
  });
}

}  // namespace nextok::tokenizer
