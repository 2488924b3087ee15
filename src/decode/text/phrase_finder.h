#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "decode/text/phrase_set.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Follows a reply's tokens, and tells in which of them a banned phrase begins.
//
// With token_healing, the reply finishes the prompt's text, so a phrase may start there. It then
// counts as beginning in the first token that adds text, since no earlier one could be different.
class PhraseFinder {
 public:
  struct Match {
    std::size_t token = 0;  // An index into the reply.
    std::string_view phrase;
  };

  // `phrases` must outlive it.
  PhraseFinder(const DecodeRequest& request, const PhraseSet& phrases);

  // Appends a token. If that completes several phrases, it returns the one that began first.
  std::optional<Match> push(Token token);
  void truncate(std::size_t tokens) { ends_.resize(tokens + 1); }

  // How many tokens come before any that may be the start of a phrase.
  [[nodiscard]] std::size_t safe_tokens() const;

 private:
  struct End {
    PhraseSet::State state = 0;
    std::size_t offset = 0;
  };

  [[nodiscard]] std::size_t token_at(std::size_t offset) const;

  const PhraseSet* phrases_;
  Vocabulary vocabulary_;
  std::vector<End> ends_;      // Of the prompt, and then of each token.
  std::size_t first_new_ = 0;  // The offset of the first byte that healing does not replay.
};

}  // namespace nextok::decoding
