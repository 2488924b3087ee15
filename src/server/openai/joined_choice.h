#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "nextok/json/text.h"

namespace nextok::server::openai {

// A choice of a non-streamed response, merged from the deltas that a stream would have. Its lists
// of logprobs are kept as text, since Json values take seven times the memory.
class JoinedChoice {
 public:
  void add(json::Json entry);

  // Everything but the lists of logprobs.
  [[nodiscard]] json::Json& fields() { return fields_; }
  [[nodiscard]] std::size_t logprob_bytes() const { return logprob_bytes_; }

  // Appends its JSON, in pieces. Call it once, last.
  void move_to(std::vector<std::string>& pieces);

 private:
  json::Json fields_ = json::Json::object();
  std::map<std::string, std::string, std::less<>> lists_;  // Without their brackets.
  std::size_t logprob_bytes_ = 0;
};

}  // namespace nextok::server::openai
