#pragma once

#include <vector>

#include "chat/jinja/budget.h"
#include "chat/jinja/template.h"

namespace nextok::chat::jinja {

// Template::render(), with limits of the caller's choice.
std::vector<Span> render(const Program& program, const OrderedJson& trusted,
                         const OrderedJson& data, const Limits& limits);

}  // namespace nextok::chat::jinja
