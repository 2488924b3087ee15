#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace nextok::server {

// Few clients show a response's warnings, so the server logs each kind once. A warning may quote
// its request, so only fixed phrases are logged, never the warning itself. Thread-safe.
class WarningLog {
 public:
  // A line for each kind that has not come before.
  std::vector<std::string> new_lines(std::span<const std::string> warnings);

 private:
  std::mutex mutex_;
  std::set<std::string> logged_;
};

}  // namespace nextok::server
