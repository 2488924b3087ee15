#include "server/reply.h"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "engine/batch.h"
#include "engine/timings.h"
#include "json/logprobs.h"

namespace nextok::server {
namespace {

std::string new_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

// What a client does with a stream: texts and lists grow, and an entry that has an `index` goes on
// with the one of that index.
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

Json usage_of(std::span<const Reply> replies) {
  std::size_t prompt = 0;
  std::size_t cached = 0;
  std::size_t completion = 0;
  for (const Reply& reply : replies) {
    prompt += reply.choice == 0 ? reply.prompt_tokens : 0;
    cached += reply.choice == 0 ? reply.cached_tokens : 0;
    completion += reply.tokens.size();
  }
  return {{"prompt_tokens", prompt},
          {"completion_tokens", completion},
          {"total_tokens", prompt + completion},
          {"prompt_tokens_details", {{"cached_tokens", cached}}}};
}

// One request's replies, from the engine to the client.
class Exchange {
 public:
  Exchange(Call& call, const Dialect& dialect, Plan plan, std::span<const Request> requests,
           std::vector<std::unique_ptr<ChoiceWriter>> writers)
      : call_(&call),
        plan_(std::move(plan)),
        writers_(std::move(writers)),
        batch_(call.service.engine, requests, plan_.choices),
        envelope_({{"id", new_id(dialect.id_prefix)},
                   {"object", plan_.streams ? dialect.chunk_object : dialect.object},
                   {"created", unix_time()},
                   {"model", call.service.options.model_name},
                   {"system_fingerprint", call.service.system_fingerprint.get()}}) {}

  std::string whole() {
    Json& choices = envelope_["choices"];
    Ending ending =
        run([&](std::size_t index, Json entry) { join(choices[index], std::move(entry)); });
    for (std::size_t index = 0; index < writers_.size(); ++index) {
      join(choices[index], std::move(ending.entries[index]));
      writers_[index]->reshape(choices[index]);
    }
    envelope_["usage"] = std::move(ending.usage);
    envelope_["nextok"] = std::move(ending.report);
    return json::dump(envelope_);
  }

  void stream(const Writer& write) {
    const auto send = [&](std::string_view events) {
      if (!write(events)) {
        throw HttpError(kClientLeft, "the client has stopped reading");
      }
    };
    if (plan_.streams_usage) {
      envelope_["usage"] = nullptr;
    }
    Ending ending = run([&](std::size_t /*index*/, Json entry) { send(event(std::move(entry))); });
    std::string events;
    for (Json& entry : ending.entries) {
      if (!plan_.streams_usage && &entry == &ending.entries.back()) {
        envelope_["nextok"] = ending.report;
      }
      events += event(std::move(entry));
    }
    if (plan_.streams_usage) {
      envelope_["usage"] = std::move(ending.usage);
      envelope_["nextok"] = std::move(ending.report);
      events += event(nullptr);
    }
    call_->visit->leave();
    send(events + "data: [DONE]\n\n");
  }

 private:
  struct Ending {
    std::vector<Json> entries;
    Json usage;
    Json report;
  };

  static Json numbered(Json entry, std::size_t index, const Json& finish_reason) {
    entry["index"] = index;
    entry.emplace("logprobs", nullptr);
    entry.emplace("finish_reason", finish_reason);
    return entry;
  }

  std::string event(Json entry) {
    Json& choices = envelope_["choices"] = Json::array();
    if (!entry.is_null()) {
      choices.push_back(std::move(entry));
    }
    return "data: " + json::dump(envelope_) + "\n\n";
  }

  Ending run(const std::function<void(std::size_t index, Json entry)>& deliver) {
    for (std::size_t index = 0; index < writers_.size(); ++index) {
      if (Json entry = writers_[index]->open(); !entry.is_null()) {
        deliver(index, numbered(std::move(entry), index, nullptr));
      }
    }
    const std::vector<Reply> replies = batch_.run([&](std::size_t index, const Step& step) {
      if (Json entry = writers_[index]->write(step); !entry.is_null()) {
        deliver(index, numbered(std::move(entry), index, nullptr));
      }
      return true;
    });
    Ending ending = {.usage = usage_of(replies)};
    for (std::size_t index = 0; index < replies.size(); ++index) {
      const Reply& reply = replies[index];
      const char* reason = reply.finish_reason == FinishReason::length ? "length" : "stop";
      ending.entries.push_back(numbered(writers_[index]->finish(reply), index, reason));
      call_->fields.warn(reply.warnings);
      call_->service.metrics.count_reply(reply);
      if (reply.logprobs) {
        const auto& [count, raw, policy, tokens] = *reply.logprobs;
        Json summary = json::write(LogprobReport{count, raw, policy});
        summary.erase("tokens");
        ending.report["logprobs"].push_back(std::move(summary));
      }
    }
    ending.report["settings"] = json::report(plan_.settings);
    ending.report["timings"] = engine::to_json(engine::timings_of(replies));
    ending.report["warnings"] = call_->fields.warnings();
    return ending;
  }

  Call* call_;
  Plan plan_;
  std::vector<std::unique_ptr<ChoiceWriter>> writers_;
  engine::Batch batch_;
  Json envelope_;
};

}  // namespace

HttpResponse respond(Call& call, const Dialect& dialect, const Plan& plan,
                     std::span<const Request> requests,
                     std::vector<std::unique_ptr<ChoiceWriter>> writers) {
  const auto exchange =
      std::make_shared<Exchange>(call, dialect, plan, requests, std::move(writers));
  if (!plan.streams) {
    return {exchange->whole()};
  }
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = [exchange](const Writer& write) { exchange->stream(write); }};
}

}  // namespace nextok::server
