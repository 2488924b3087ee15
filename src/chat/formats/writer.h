#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/formats/format.h"
#include "chat/jinja/template.h"

namespace nextok::chat {

// Calls as a model would write them, for a template that does not. Each has OpenAI's shape, with
// its arguments as an object. Only the format's own texts are not marked as data.
std::vector<Span> write_calls(const CallFormat& format, const OrderedJson& calls);

// As Python's json.dumps() and a template's tojson write it.
std::string json_text(const OrderedJson& value);

// Keeps the marks of the spans alternating.
void add_span(std::vector<Span>& spans, std::string_view text, bool is_data);

}  // namespace nextok::chat
