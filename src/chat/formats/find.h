#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chat/formats/samples.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::chat {

struct FoundFormat {
  ReplyFormat format;  // It always has calls.
  // The template has no usable format for calls, so it is given no tools, calls or results.
  bool is_built_in = false;
  // For the model's Vocabulary. Their tokens are all that the template writes inside a reply.
  RegionMarkers markers = {};
  std::string summary = {};  // One line, for a log.
};

struct FormatSources {
  const ChatTemplate* plain = nullptr;  // Null if the model has no template that can be parsed.
  const ChatTemplate* with_tools = nullptr;
  std::string_view text = {};  // The source of both.
  SpecialTokens tokens = {};
  std::optional<ReplyFormat> stated = {};  // By the user. What it leaves out is still found.
};

FoundFormat find_format(const FormatSources& sources);

}  // namespace nextok::chat
