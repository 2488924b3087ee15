#pragma once

// The JSON of a batch's lines, in and out. docs/guides/batches.md has the keys.

#include <string>
#include <string_view>
#include <vector>

#include "nextok/engine/batch.h"
#include "nextok/json/options.h"

namespace nextok::cli {

// What the answer to a line repeats of it, or says about it.
struct LineNotes {
  json::Json custom_id = {};
  std::vector<std::string> warnings = {};
};

// Reads a line as the server reads a body. Throws InputError, with `notes` as far as it came.
GenerateRequest read_request_line(std::string_view line, const Engine& engine,
                                  const RequestPolicy& policy, LineNotes& notes);

// The keys of the answer. The replies' warnings join those of the notes.
json::Json result_json(const BatchResult& result, LineNotes& notes);
json::Json error_json(const InputError& error, const LineNotes& notes);

}  // namespace nextok::cli
