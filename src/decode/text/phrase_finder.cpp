#include "decode/text/phrase_finder.h"

#include <algorithm>
#include <span>

#include "decode/text/text_start.h"

namespace nextok::decoding {

PhraseFinder::PhraseFinder(const DecodeRequest& request, const PhraseSet& phrases)
    : phrases_(&phrases), vocabulary_(request.vocabulary) {
  End start;
  if (request.settings.token_healing) {
    for (const char byte : prompt_tail(request, phrases.longest())) {
      start = {phrases.next(start.state, byte), start.offset + 1};
    }
  }
  ends_.push_back(start);
  first_new_ = start.offset + request.replay_bytes().size();
}

std::optional<PhraseFinder::Match> PhraseFinder::push(Token token) {
  const bool is_text = vocabulary_.kind(token) == TokenKind::text;
  // A phrase must hold all of a marker or a control token. Otherwise a ban on "think" would keep
  // reasoning from ever being closed.
  const bool is_atom = !is_text || vocabulary_.is_marker(token);
  const std::string_view bytes = vocabulary_.bytes(token);
  End end = is_text ? ends_.back() : End{.offset = first_new_};
  std::string_view phrase;
  std::size_t start = SIZE_MAX;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    end = {phrases_->next(end.state, bytes[index]), end.offset + 1};
    const std::string_view found = phrases_->found(end.state);
    const bool counts = !is_atom || (index + 1 == bytes.size() && found.size() >= bytes.size());
    if (!found.empty() && counts && end.offset > first_new_ && end.offset - found.size() < start) {
      phrase = found;
      start = end.offset - found.size();
    }
  }
  ends_.push_back(is_text ? end : ends_.back());
  if (phrase.empty()) {
    return std::nullopt;
  }
  return Match{is_text ? token_at(start) : ends_.size() - 2, phrase};
}

std::size_t PhraseFinder::safe_tokens() const {
  return token_at(ends_.back().offset - phrases_->pending(ends_.back().state));
}

// The token that holds this byte, or the number of tokens if none does yet.
std::size_t PhraseFinder::token_at(std::size_t offset) const {
  const auto tokens = std::span(ends_).subspan(1);
  return static_cast<std::size_t>(
      std::ranges::upper_bound(tokens, std::max(offset, first_new_), {}, &End::offset) -
      tokens.begin());
}

}  // namespace nextok::decoding
