#pragma once

#include <span>
#include <string_view>

#include "chat/formats/format.h"

namespace nextok::chat {

struct KnownFormat {
  std::string_view name;
  ReplyFormat format;
};

// Formats whose models write more than their templates show. A template that writes its calls as
// one of these does has that format.
std::span<const KnownFormat> formats_beyond_templates();

// For a template that offers tools and writes no calls. The first whose tags the model knows is
// taken.
std::span<const KnownFormat> formats_by_tags();

// For a template that writes no reasoning.
std::span<const KnownFormat> reasoning_formats();

// For any other model.
const CallFormat& built_in_calls();

}  // namespace nextok::chat
