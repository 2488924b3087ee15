#include "nextok/decode/vocabulary.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "decode/text/white_space.h"
#include "decode/text/words.h"
#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/sampling/logits.h"

namespace nextok::decoding {

PrefixIndex::PrefixIndex(std::span<const TokenInfo> tokens)
    : starts_(256 * kGroupsForFirstByte + 1) {
  const auto indexed = [](const TokenInfo& token) {
    return token.kind == TokenKind::text && !token.bytes.empty();
  };
  for (const TokenInfo& token : tokens) {
    if (indexed(token)) {
      ++starts_[group_of(token.bytes)];
    }
  }
  // Each entry is now where its group ends, and filling from the back brings it to the start.
  std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  tokens_.resize(starts_.back());
  for (std::size_t id = tokens.size(); id-- > 0;) {
    if (indexed(tokens[id])) {
      tokens_[--starts_[group_of(tokens[id].bytes)]] = static_cast<Token>(id);
    }
  }
}

std::size_t PrefixIndex::group_of(std::string_view bytes) {
  const auto byte = [&](std::size_t index) -> std::size_t {
    return static_cast<unsigned char>(bytes[index]);
  };
  return byte(0) * kGroupsForFirstByte + (bytes.size() > 1 ? byte(1) + 1 : 0);
}

}  // namespace nextok::decoding

namespace nextok {
namespace {

using decoding::VocabularyTables;

// A word or a line break may be a marker and have a token, but longer tokens hold it too.
bool is_marker_token(const TokenInfo& token, const RegionMarkers& markers) {
  const std::string& bytes = token.bytes;
  const bool is_tag = bytes.size() > 2 && bytes.find_first_of("<[") != std::string::npos;
  if (token.kind == TokenKind::end || bytes.empty()) {
    return false;
  }
  return std::ranges::count(markers.tokens, bytes) != 0 ||
         ((is_tag || token.kind != TokenKind::text) &&
          (bytes == markers.reasoning_open || bytes == markers.reasoning_close ||
           bytes == markers.tool_call_open || bytes == markers.tool_call_close ||
           std::ranges::count(markers.markup, bytes) != 0));
}

void classify(VocabularyTables& tables, std::size_t id, const TokenInfo& token,
              const RegionMarkers& markers) {
  const bool is_marker = is_marker_token(token, markers);
  const TokenKind kind = is_marker ? TokenKind::text : token.kind;
  if (is_marker) {
    tables.marker_tokens.push_back(static_cast<Token>(id));
    tables.marker_texts.push_back(token.bytes);
  }
  tables.kinds.push_back(kind);
  if (kind == TokenKind::end) {
    tables.end_tokens.push_back(static_cast<Token>(id));
  } else if (kind == TokenKind::control) {
    tables.control_tokens.push_back(static_cast<Token>(id));
  }
  const bool is_text = kind == TokenKind::text;
  const bool always = is_marker || kind == TokenKind::end;
  const auto set = [id](std::vector<std::uint32_t>& mask, bool allowed) {
    mask[id / 32] |= static_cast<std::uint32_t>(allowed) << (id % 32);
  };
  set(tables.pickable, always || is_text);
  set(tables.one_line, always || (is_text && !decoding::has_line_break(token.bytes)));
  set(tables.continues_word, always || (is_text && !decoding::starts_with_space(token.bytes)));
  set(tables.extends_word, is_text && decoding::extends_word(token.bytes));
}

VocabularyTables make_tables(std::span<const TokenInfo> tokens, const VocabularyOptions& options) {
  const std::vector<std::uint32_t> none(mask_words(tokens.size()));
  VocabularyTables tables = {.pickable = none,
                             .one_line = none,
                             .continues_word = none,
                             .extends_word = none,
                             .prefixes = decoding::PrefixIndex(tokens),
                             .adds_space_prefix = options.adds_space_prefix};
  tables.ends.reserve(tokens.size());
  tables.kinds.reserve(tokens.size());
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    tables.bytes += tokens[id].bytes;
    tables.ends.push_back(tables.bytes.size());
    classify(tables, id, tokens[id], options.markers);
  }
  tables.regions = decoding::RegionTracker(options.markers, tables.marker_texts);
  return tables;
}

std::shared_ptr<const VocabularyTables> no_tables() {
  static const auto none = std::make_shared<const VocabularyTables>();
  return none;
}

}  // namespace

std::string_view to_string(Region region) {
  switch (region) {
    case Region::reasoning:
      return "reasoning";
    case Region::tool_call:
      return "tool_call";
    case Region::markup:
      return "markup";
    case Region::visible:
      break;
  }
  return "visible";
}

Vocabulary::Vocabulary() : tables_(no_tables()) {}

Vocabulary::Vocabulary(std::span<const TokenInfo> tokens, const VocabularyOptions& options)
    : tables_(std::make_shared<const VocabularyTables>(make_tables(tokens, options))) {}

std::size_t Vocabulary::size() const { return tables_->kinds.size(); }

TokenKind Vocabulary::kind(Token token) const {
  const auto id = static_cast<std::size_t>(token);
  return id < size() ? tables_->kinds[id] : TokenKind::unused;
}

std::string_view Vocabulary::bytes(Token token) const {
  const auto id = static_cast<std::size_t>(token);
  if (id >= size()) {
    return {};
  }
  const std::size_t start = id == 0 ? 0 : tables_->ends[id - 1];
  return {tables_->bytes.data() + start, tables_->ends[id] - start};
}

bool Vocabulary::is_marker(Token token) const {
  return std::ranges::binary_search(tables_->marker_tokens, token);
}

Region Vocabulary::region_after(std::span<const Token> prompt) const {
  const auto turn = std::find_if(prompt.rbegin(), prompt.rend(),
                                 [&](Token token) { return kind(token) != TokenKind::text; });
  decoding::RegionState state;
  for (const Token token : std::span(turn.base(), prompt.end())) {
    tables_->regions.take(state, bytes(token), is_marker(token));
  }
  return state.region;
}

}  // namespace nextok
