#pragma once

#include "nextok/engine/engine.h"
#include "nextok/engine/request.h"
#include "nextok/grammar.h"

namespace nextok {

// Holds a request's answer to a grammar, beside the constraints that it has. Reasoning stays free.
// For a chat turn that may also call tools, give the grammar among the turn's options instead.
void constrain(const Engine& engine, Request& request, const Grammar& grammar);

}  // namespace nextok
