#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "server/openai/response.h"

namespace nextok::server::openai {

inline Json token_json(std::string_view bytes, double logprob) {
  return {{"token", token_name(bytes)},
          {"logprob", finite(logprob)},
          {"bytes", std::vector<std::uint8_t>(bytes.begin(), bytes.end())}};
}

// Lists the logprobs of a chat's tokens by region. A token that may begin a marker or a call waits
// until the next ones show where it belongs.
class LogprobSorter {
 public:
  using List = std::function<void(Region region, Json token)>;

  LogprobSorter(const ResponseOptions& options, List list)
      : options_(options), list_(std::move(list)) {}

  // `has_content` says whether the token has made any text of the answer final.
  void add(const event::Picked& picked, bool has_content) {
    const Step& step = *picked.step;
    if (!step.record || step.ends) {
      return;
    }
    const Region region = step.record->region;
    if (has_content) {
      settle(Region::visible);
    }
    if (!step.record->redacted()) {
      unsettled_.push_back(scores_json(*step.record));
    }
    if (region != Region::visible || !picked.is_unsettled || has_content) {
      settle(step.record->redacted() ? Region::markup : region);
    }
  }

  // Lists the waiting tokens under this region. Those of markup are dropped.
  void settle(Region region) {
    for (Json& token : std::exchange(unsettled_, {})) {
      if (region != Region::markup) {
        list_(region, std::move(token));
      }
    }
  }

 private:
  [[nodiscard]] Json scores_json(const TokenRecord& record) const {
    const TokenScores& scores = options_.scores_of(record);
    Json token = token_json(record.bytes, scores.logprob);
    Json& top = token["top_logprobs"] = Json::array();
    for (const Alternative& alternative : scores.alternatives) {
      top.push_back(token_json(alternative.bytes, alternative.logprob));
    }
    return token;
  }

  ResponseOptions options_;
  List list_;
  std::vector<Json> unsettled_;
};

}  // namespace nextok::server::openai
