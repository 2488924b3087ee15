#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/access.h"

namespace nextok::server {

struct ServerOptions {
  std::string model_name;
  std::string settings = "{}";     // A JSON object, for the settings that a request does not give.
  std::string chat_fields = "{}";  // The same for the fields of a chat, such as reasoning_budget.
  AccessOptions access = {};
  std::size_t queue = 64;  // Requests that may be in flight beyond the engine's `parallel`.
  std::optional<std::filesystem::path> state_dir = {};
  bool logs_requests = false;  // Otherwise only the server's own failures are logged.
  std::function<void(std::string_view line)> log = {};  // One thread calls it at a time.
};

}  // namespace nextok::server
