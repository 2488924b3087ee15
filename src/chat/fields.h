#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "nextok/json/field.h"

// The names with which this layer reads the fields of a request.
namespace nextok::chat {

using json::Field;
using json::IgnoredFields;
using json::OrderedJson;
using Warnings = std::vector<std::string>;

}  // namespace nextok::chat
