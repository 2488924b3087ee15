#pragma once

// Works out a format from its template, by comparing conversations that differ in one thing.

#include <optional>

#include "chat/formats/samples.h"

namespace nextok::chat {

// The markers of reasoning and of the answer. `known` has those of reasoning to use if the template
// writes none.
ReplyFormat derive_framing(const Samples& samples, const ReplyFormat& known);

// A guess, for reads_back() to check. It may add to the format's markup.
std::optional<CallFormat> derive_calls(const Samples& samples, ReplyFormat& format);

// Whether calls that the template writes, with every type of value, are allowed by the format and
// read back as they were.
bool reads_back(const Samples& samples, const ReplyFormat& format);

// The same for calls that write_calls() writes.
bool reads_own_calls(const ReplyFormat& format);

// Adds a text to the format's markup, less the markers that it starts with.
void add_markup(std::string_view text, const Samples& samples, ReplyFormat& format);

}  // namespace nextok::chat
