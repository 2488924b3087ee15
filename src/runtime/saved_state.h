#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/byte_stream.h"
#include "runtime/runtime.h"

// The container of a saved sequence: a line that says what can load it, the runtime's own bytes,
// and a digest of both. llama.cpp does not check the bytes that it is given, and may abort on them.
namespace nextok::runtime {

// `variant` names whatever else the tokens were evaluated with.
std::string label_state(const Runtime& runtime, std::size_t layers, std::size_t width,
                        std::string_view variant = "");

base::ByteStream seal_state(std::string_view label, base::ByteStream state);

// The runtime's own bytes. Throws InputError if they are damaged or have another label, and
// StaleState if the label differs only in its variant.
std::span<const std::byte> open_state(std::string_view label, std::span<const std::byte> saved);

}  // namespace nextok::runtime
