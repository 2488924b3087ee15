// Builds a Pipeline, and decodes with it. encode.cpp has the other direction.

#include "tokenizer/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/check_settings.h"
#include "base/utf8.h"
#include "tokenizer/bpe/merge_table.h"
#include "tokenizer/roles.h"
#include "tokenizer/split/splitter.h"
#include "tokenizer/unicode.h"

namespace nextok::tokenizer {
namespace {

bool is_added(TokenType type) {
  return type == TokenType::control || type == TokenType::user_defined ||
         type == TokenType::unknown;
}

// A text is compared with each added token at each of its bytes.
constexpr std::size_t kMaxAddedTokenBytes = 4096;

int options_of(const Definition& definition, std::size_t id) {
  const auto found = definition.added_options.find(static_cast<Token>(id));
  return found == definition.added_options.end() ? 0 : found->second;
}

// Whether an added token is also the byte-level token of a byte that UTF-8 uses, as the character
// U+00E4 is that of 0xE4. It must then stay that byte, or no text could hold the byte.
bool is_also_a_byte(std::string_view spelling) {
  std::string bytes;
  if (spelling.size() > 2 || !append_bytes(Alphabet::byte_level, spelling, bytes)) {
    return false;
  }
  return bytes.size() == 1 &&
         (base::is_continuation(bytes[0]) || base::PartialChar().take(bytes[0]));
}

// Appends a token's bytes, and returns whether merging a text could make the token.
bool spell_token(const Definition& definition, std::size_t id, std::string& bytes) {
  const std::string_view spelling = definition.spellings[id];
  const TokenType type = definition.types[id];
  if (type == TokenType::unused) {
    return false;
  }
  if (const auto byte = type == TokenType::byte ? byte_named(spelling) : std::nullopt) {
    bytes += *byte;
    return false;
  }
  if (is_added(type) && definition.alphabet == Alphabet::byte_level && !is_also_a_byte(spelling)) {
    bytes += spelling;
    return false;
  }
  if (type == TokenType::user_defined && (options_of(definition, id) & kNeedsSpace) != 0) {
    bytes += ' ';
    append_unescaped(spelling, bytes);
    return false;
  }
  return append_bytes(definition.alphabet, spelling, bytes);
}

// A single byte has no other way to be written, and a single added letter is plainly text.
bool is_a_marker(TokenType type, std::string_view bytes) {
  if (!is_added(type) || strip_left(bytes).empty()) {
    return false;
  }
  return bytes.size() > (type == TokenType::user_defined ? base::next_char_start(bytes, 1) : 1);
}

}  // namespace

Pipeline::Pipeline(Definition definition, std::unique_ptr<const ForeignEncoder> foreign)
    : foreign_(std::move(foreign)),
      bytes_(std::make_unique<base::StringList>()),
      alphabet_(definition.alphabet),
      nfc_(definition.nfc),
      space_prefix_(definition.space_prefix),
      prepended_(definition.prepended),
      appended_(definition.appended) {
  if (!foreign_ && !definition.unsupported.empty()) {
    throw Unsupported(definition.unsupported);
  }
  assign_roles(definition);
  named_ = definition.named;
  bos_ = definition.adds_bos || definition.settings_add_bos ? named_.bos : std::nullopt;
  const std::vector<bool> is_text = add_tokens(definition);
  index_added_tokens(definition);
  if (!foreign_) {
    table_ = std::make_unique<MergeTable>(definition, *bytes_, is_text);
    rule_ = definition.rule != nullptr ? std::make_unique<CompiledRule>(*definition.rule) : nullptr;
  }
}

Pipeline::Pipeline(Pipeline&& other) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&& other) noexcept = default;
Pipeline::~Pipeline() = default;

// Returns, for each id, whether ordinary text may be encoded as it.
std::vector<bool> Pipeline::add_tokens(const Definition& definition) {
  const std::size_t count = definition.spellings.size();
  std::vector<bool> is_text(count);
  bytes_->reserve(count);
  traits_.reserve(count);
  std::string bytes;
  for (std::size_t id = 0; id < count; ++id) {
    const TokenType type = definition.types[id];
    bytes.clear();
    const bool can_merge = spell_token(definition, id, bytes);
    if (foreign_ && !is_added(type)) {
      bytes = foreign_->bytes(static_cast<Token>(id));
    }
    const bool is_marker = is_a_marker(type, bytes);
    is_text[id] = can_merge && !is_marker;
    traits_.push_back({.type = type, .is_marker = is_marker});
    bytes_->push_back(bytes);
    longest_token_ = std::max(longest_token_, bytes.size());
  }
  for (const Token token : definition.end_tokens) {
    traits_[index_of(token)].ends = true;
  }
  for (const Token token : definition.suppressed) {
    traits_[index_of(token)].is_suppressed = true;
  }
  return is_text;
}

void Pipeline::index_added_tokens(const Definition& definition) {
  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  for (std::size_t id = 0; id < size(); ++id) {
    if (!is_added(traits_[id].type)) {
      continue;
    }
    const std::string_view spelling = definition.spellings[id];
    if (spelling.size() > kMaxAddedTokenBytes) {
      throw InputError(fmt::format("{}: the added token {} has {} bytes, more than the limit of {}",
                                   definition.origin, id, spelling.size(), kMaxAddedTokenBytes));
    }
    const int options = options_of(definition, id);
    std::string text((options & kNeedsSpace) != 0 ? " " : "");
    (options & kUnescaped) != 0 ? append_unescaped(spelling, text) : void(text += spelling);
    ((options & kNormalized) != 0 ? normalized : raw)
        .push_back({text, static_cast<Token>(id), options, traits_[id].is_marker});
  }
  raw_tokens_ = AddedTokens(std::move(raw));
  normalized_tokens_ = AddedTokens(std::move(normalized));
}

std::string Pipeline::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) {
    text += bytes(token);
  }
  text.erase(0, adds_space_prefix() && text.starts_with(' ') ? 1 : 0);
  return base::is_utf8(text) ? text : base::to_utf8(text);
}

Vocabulary Pipeline::vocabulary(const RegionMarkers& markers) const {
  const auto kind_of = [](const Traits& traits) {
    if (traits.ends && !traits.is_suppressed) {
      return TokenKind::end;
    }
    if (traits.is_suppressed || traits.type == TokenType::unknown ||
        traits.type == TokenType::unused) {
      return TokenKind::unused;
    }
    return traits.type == TokenType::control ? TokenKind::control : TokenKind::text;
  };
  std::vector<TokenInfo> tokens;
  tokens.reserve(size());
  for (std::size_t id = 0; id < size(); ++id) {
    tokens.push_back({std::string((*bytes_)[id]), kind_of(traits_[id])});
  }
  return Vocabulary(tokens, {.markers = markers, .adds_space_prefix = adds_space_prefix()});
}

std::size_t Pipeline::index_of(Token token) const {
  base::check_token(token, size());
  return static_cast<std::size_t>(token);
}

}  // namespace nextok::tokenizer
