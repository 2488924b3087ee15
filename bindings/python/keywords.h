#pragma once

#include <string>
#include <vector>

#include "bindings/python/values.h"
#include "nextok/decode/drafter.h"
#include "nextok/decode/settings.h"
#include "nextok/sampling/settings.h"

// Settings as Python keywords, through the tables sampling_settings() and decode_settings().
namespace nextok::python {

// Sets what the keywords give, where None is not given, and returns a warning for each that can
// have no effect. With no `decoding`, those settings are unknown. Throws SettingError.
std::vector<std::string> read_keywords(const nb::dict& keywords, SamplingSettings& sampling,
                                       DecodeSettings* decoding);

// Keywords that read_keywords() reads back.
nb::dict write_keywords(const SamplingSettings& sampling, const DecodeSettings* decoding);

// For "sampling" and "decode", a list of (name, alias, annotation, help).
nb::dict describe_settings();

DraftMode read_draft_mode(nb::handle value);

}  // namespace nextok::python
