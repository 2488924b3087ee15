#include "server/openai/response.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "base/utf8.h"

namespace nextok::server::openai {
namespace {

// Frees each piece as it goes.
std::string concatenate(std::vector<std::string> pieces) {
  std::size_t size = 0;
  for (const std::string& piece : pieces) {
    size += piece.size();
  }
  std::string text;
  text.reserve(size);
  for (std::string& piece : pieces) {
    text += std::string(std::move(piece));
  }
  return text;
}

Json usage_json(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.completion_tokens},
          {"total_tokens", usage.prompt_tokens + usage.completion_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
}

std::string_view error_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 429:
      return "rate_limit_error";
    default:
      return status >= 500 ? "server_error" : "invalid_request_error";
  }
}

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

// A choice of a non-streamed response, merged from the deltas that a stream would have. Its lists
// of logprobs are kept as text, since Json values take seven times the memory.
class JoinedChoice {
 public:
  void add(Json entry) {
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

  // Everything but the lists of logprobs.
  [[nodiscard]] Json& fields() { return fields_; }
  [[nodiscard]] std::size_t logprob_bytes() const { return logprob_bytes_; }

  // Appends its JSON, in pieces. Call it once, last.
  void move_to(std::vector<std::string>& pieces) {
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

 private:
  Json fields_ = Json::object();
  std::map<std::string, std::string, std::less<>> lists_;  // Without their brackets.
  std::size_t logprob_bytes_ = 0;
};

class ChoicesWriter final : public ResponseWriter {
 public:
  ChoicesWriter(Json envelope, const ResponseOptions& options,
                std::vector<std::unique_ptr<ChoiceWriter>> choices)
      : envelope_(std::move(envelope)),
        options_(options),
        choices_(std::move(choices)),
        joined_(choices_.size()) {
    if (options.streams_usage) {
      envelope_["usage"] = nullptr;
    }
  }

  [[nodiscard]] bool streams() const override { return options_.streams; }

  void write(std::size_t index, const ReplyEvent& event, const Send& send) override {
    choices_[index]->write(event, [&](Json entry) {
      // The last chunk carries the report. That is this entry's, unless the usage gets a chunk.
      const bool waits = entry.contains("finish_reason") && index + 1 == choices_.size() &&
                         !options_.streams_usage;
      entry["index"] = index;
      entry.emplace("logprobs", nullptr);
      entry.emplace("finish_reason", nullptr);
      if (!options_.streams) {
        joined_[index].add(std::move(entry));
      } else if (waits) {
        last_entry_ = std::move(entry);
      } else {
        send(chunk(std::move(entry)));
      }
    });
  }

  std::string finish(const Usage& usage, Json report) override {
    envelope_["nextok"] = std::move(report);
    if (!options_.streams || options_.streams_usage) {
      envelope_["usage"] = usage_json(usage);
    }
    if (options_.streams) {
      return chunk(std::move(last_entry_)) + "data: [DONE]\n\n";
    }
    std::vector<std::string> pieces = {json::dump_open(envelope_), "\"choices\":["};
    for (std::size_t index = 0; index < choices_.size(); ++index) {
      choices_[index]->reshape(joined_[index].fields());
      joined_[index].move_to(pieces);
      pieces.emplace_back(",");
    }
    pieces.back() = "]}";
    return concatenate(std::move(pieces));
  }

  [[nodiscard]] std::size_t logprob_bytes(std::size_t index) const override {
    return joined_[index].logprob_bytes();
  }

 private:
  std::string chunk(Json entry) {
    Json& choices = envelope_["choices"] = Json::array();
    if (!entry.is_null()) {
      choices.push_back(std::move(entry));
    }
    return "data: " + json::dump(envelope_) + "\n\n";
  }

  Json envelope_;
  ResponseOptions options_;
  std::vector<std::unique_ptr<ChoiceWriter>> choices_;
  std::vector<JoinedChoice> joined_;  // They stay empty in a stream.
  Json last_entry_;
};

}  // namespace

std::unique_ptr<ResponseWriter> make_writer(const Service& service, const ObjectNames& names,
                                            const ResponseOptions& options,
                                            std::vector<std::unique_ptr<ChoiceWriter>> choices) {
  Json envelope = {{"id", new_id(names.id_prefix)},
                   {"object", options.streams ? names.chunk_object : names.object},
                   {"created", unix_time()},
                   {"model", service.options.model_name},
                   {"system_fingerprint", service.system_fingerprint.get()}};
  return std::make_unique<ChoicesWriter>(std::move(envelope), options, std::move(choices));
}

const char* finish_reason(const event::Finish& finish) {
  if (finish.reply->finish_reason == FinishReason::length) {
    return "length";
  }
  return finish.called_tools ? "tool_calls" : "stop";
}

std::string token_name(std::string_view bytes) {
  if (base::is_utf8(bytes)) {
    return std::string(bytes);
  }
  std::string name = "bytes:";
  for (const char byte : bytes) {
    name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return name;
}

std::string error_body(const HttpError& error, std::string_view param) {
  return json::dump({{"error",
                      {{"message", error.what()},
                       {"type", error_type(error.status())},
                       {"param", param.empty() ? Json() : Json(param)},
                       {"code", error.code() != nullptr ? Json(error.code()) : Json()}}}});
}

}  // namespace nextok::server::openai
