// Puts each result after the call that it answers.

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>

#include "chat/prompt/history.h"

namespace nextok::chat {
namespace {

class ResultPairer {
 public:
  explicit ResultPairer(OrderedJson& messages) : messages_(&messages) {}

  void run() {
    for (std::size_t index = 0; index < messages_->size(); ++index) {
      OrderedJson& message = (*messages_)[index];
      if (message.contains("tool_calls")) {
        open_calls(index);
      } else if (message["role"] == "tool") {
        answer(message);
      } else if (message["role"] == "user") {
        unanswered_.clear();
      }
    }
    OrderedJson out = OrderedJson::array();
    auto result = results_.begin();
    for (std::size_t index = 0; index < messages_->size(); ++index) {
      if (OrderedJson& message = (*messages_)[index]; !message.is_null()) {
        out.push_back(std::move(message));
      }
      for (; result != results_.end() && result->first.first == index; ++result) {
        out.push_back(std::move(result->second));
      }
    }
    *messages_ = std::move(out);
  }

 private:
  using Place = std::pair<std::size_t, std::size_t>;  // Of a message, and of a call in it.

  void open_calls(std::size_t index) {
    const OrderedJson& calls = (*messages_)[index]["tool_calls"];
    // Clients reuse ids from turn to turn, and some give one id to all calls of a turn.
    for (std::size_t call = calls.size(); call-- > 0;) {
      by_id_[calls[call].value("id", "")] = {index, call};
    }
    by_id_.erase("");
    unanswered_.clear();
    for (std::size_t call = 0; call < calls.size(); ++call) {
      unanswered_.emplace(index, call);
    }
  }

  // A result with no known id answers the first call of the last turn that has none yet.
  void answer(OrderedJson& result) {
    const auto named = by_id_.find(result.value("tool_call_id", ""));
    const bool is_named = named != by_id_.end() && !results_.contains(named->second);
    if (!is_named && unanswered_.empty()) {
      return;
    }
    const Place place = is_named ? named->second : *unanswered_.begin();
    unanswered_.erase(place);
    if (const OrderedJson& call = (*messages_)[place.first]["tool_calls"][place.second];
        call.contains("id")) {
      result["tool_call_id"] = call["id"];
    }
    results_[place] = std::exchange(result, nullptr);
  }

  OrderedJson* messages_;
  std::map<std::string, Place> by_id_;
  std::set<Place> unanswered_;
  std::map<Place, OrderedJson> results_;
};

}  // namespace

void pair_results(OrderedJson& messages) { ResultPairer(messages).run(); }

}  // namespace nextok::chat
