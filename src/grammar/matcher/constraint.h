#pragma once

#include <cstddef>
#include <memory>

#include "grammar/matcher/segmenter.h"
#include "grammar/matcher/token_trie.h"
#include "grammar/rules/compiled_grammar.h"
#include "nextok/decode/constraint.h"

namespace nextok::grammar {

// In steps of ParserStates. A pick that needs more fails its reply, so that it delays no other.
inline constexpr std::size_t kMaxWorkPerPick = 2'000'000;

// The constraint for one reply. Where a mask would be wide and is not cached yet, it offers to test
// only the sampler's candidates.
std::shared_ptr<Constraint> make_constraint(std::shared_ptr<const CompiledGrammar> grammar,
                                            std::shared_ptr<const TokenTrie> trie,
                                            std::unique_ptr<Segmenter> segmenter);

}  // namespace nextok::grammar
