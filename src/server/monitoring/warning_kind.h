#pragma once

#include <string>
#include <string_view>

namespace nextok::server {

// What the log says of a warning. That may quote its request, so this has only fixed phrases.
std::string warning_kind(std::string_view warning);

}  // namespace nextok::server
