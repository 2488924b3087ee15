#pragma once

#include <string>
#include <vector>

#include "engine/model.h"
#include "nextok/engine/request_options.h"
#include "nextok/json/options.h"

// An option comes from the request, the program's defaults, the model's card or the option's own
// default, in that order.
namespace nextok::engine {

// The request and chat options as the object that the chat layer reads, with those defaults that do
// not go against the request. The JSON values are moved out of `options`.
json::OrderedJson take_fields(Options& options, const Options& defaults);

// Completes `options`, and draws a seed if nobody gave one. Returns the warnings. Throws
// SettingError.
std::vector<std::string> apply_defaults(const ModelData& model, Options& options,
                                        const Options& defaults);

// Puts the option `system` before the messages. A default gives way to a system message among them.
void add_system_message(Options& options, json::OrderedJson& messages);

// The sampling and reply settings alone, with the values that nobody gave too.
ReplySettings loop_settings(const Options& options);

}  // namespace nextok::engine
