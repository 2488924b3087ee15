#pragma once

#include <cstddef>
#include <memory>

#include "grammar/matcher/frame.h"
#include "grammar/matcher/lexicon.h"
#include "grammar/rules/program.h"
#include "nextok/decode/constraint.h"

namespace nextok::grammar {

// In steps of Readings. A pick that needs more fails its reply, so that it holds up no other.
inline constexpr std::size_t kMostWorkAPick = 2'000'000;

// Holds one reply to a program. It offers to sift where a mask would be wide and is not known yet.
std::shared_ptr<Constraint> make_constraint(std::shared_ptr<const Program> program,
                                            std::shared_ptr<const Lexicon> lexicon,
                                            std::unique_ptr<Frame> frame);

}  // namespace nextok::grammar
