#pragma once

#include <cstddef>
#include <memory>

#include "nextok/decode/drafter.h"
#include "runtime/runtime.h"

namespace nextok::engine {

// A lookup costs nothing, so beside a draft head it goes first where its match is this long.
inline constexpr std::size_t kMatchBeforeHead = 4;

// Drafts with `lookup`, or if that offers nothing with the runtime's head for multi-token
// prediction. The scheduler tells the runtime which sequence that is for.
std::shared_ptr<Drafter> head_drafter(runtime::Runtime& runtime, std::shared_ptr<Drafter> lookup);

}  // namespace nextok::engine
