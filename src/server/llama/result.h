#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "server/context.h"

// The result of a reply, as llama.cpp's routes have it in common.
namespace nextok::server::llama {

// All but its text.
Json result_json(const Service& service, const Reply& reply, std::size_t index);

std::vector<std::string> read_response_fields(RequestBody& body);

// Keeps these paths, or with none all. One such as timings/prompt_n becomes a key of its own.
Json only(Json result, std::span<const std::string> paths, RequestBody& body);

}  // namespace nextok::server::llama
