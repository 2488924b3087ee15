#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply_format.h"
#include "engine/model.h"
#include "json/text.h"
#include "nextok/engine/request.h"

namespace nextok::engine {

// The keys of a request that say what its answer may be.
inline constexpr auto kAnswerKeys = std::to_array<std::string_view>(
    {"response_format", "json_schema", "grammar", "allow_unenforced"});

// As chat::ConstraintFactory::for_turn().
ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               chat::ReplyFormat& format, std::vector<std::string>& warnings);

// The same for a raw prompt, which has no tools.
ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               std::vector<std::string>& warnings);

// Where `fields` ask for JSON, turns off each setting that could stop a reply inside it, and
// returns a warning for each.
std::vector<std::string> set_stops_aside(const json::OrderedJson& fields, DecodeSettings& settings);

// Either may be empty.
ConstraintMaker both(ConstraintMaker first, ConstraintMaker second);

}  // namespace nextok::engine
