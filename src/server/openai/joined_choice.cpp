#include "server/openai/joined_choice.h"

#include <utility>

namespace nextok::server::openai {
namespace {

using json::Json;

// Merges a streamed delta as a client would: strings and lists are appended to, and a list entry
// with an `index` is merged into the entry at that index.
void join(Json& whole, Json part) {
  if (whole.is_null()) {
    whole = std::move(part);
  } else if (part.is_string()) {
    whole.get_ref<std::string&>() += part.get_ref<std::string&>();
  } else if (part.is_object()) {
    for (const auto& member : part.items()) {
      join(whole[member.key()], std::move(member.value()));
    }
  } else if (part.is_array()) {
    for (Json& entry : part) {
      const bool is_numbered = entry.contains("index") && entry["index"].is_number_integer();
      Json& place = whole[is_numbered ? entry["index"].get<std::size_t>() : whole.size()];
      join(place, std::move(entry));
    }
  }
}

}  // namespace

void JoinedChoice::add(Json entry) {
  Json& logprobs = entry["logprobs"];
  for (auto member = logprobs.begin(); member != logprobs.end();) {
    if (!member->is_array()) {
      ++member;
      continue;
    }
    std::string& list = lists_[member.key()];
    if (!member->empty()) {
      const std::string text = json::dump(*member);
      list.append(list.empty() ? "" : ",").append(text, 1, text.size() - 2);
      logprob_bytes_ += text.size() - 1;
    }
    member = logprobs.erase(member);
  }
  join(fields_, std::move(entry));
}

void JoinedChoice::move_to(std::vector<std::string>& pieces) {
  Json fields = std::move(fields_);
  if (lists_.empty()) {
    pieces.push_back(json::dump(fields));
    return;
  }
  const std::string others = json::dump_open(fields["logprobs"]);
  fields.erase("logprobs");
  pieces.push_back(json::dump_open(fields) + "\"logprobs\":" + others);
  for (auto& [key, list] : lists_) {
    pieces.push_back(json::dump(key) + ":[");
    pieces.push_back(std::move(list));
    pieces.emplace_back("],");
  }
  pieces.back() = "]}}";
}

}  // namespace nextok::server::openai
