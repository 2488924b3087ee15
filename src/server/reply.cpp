#include "server/reply.h"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "engine/reply/timings.h"
#include "engine/scheduler/reply_group.h"
#include "json/logprobs.h"
#include "server/joined_choice.h"

namespace nextok::server {
namespace {

std::string new_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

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
  Exchange(Call& call, const Dialect& dialect, std::shared_ptr<const Plan> plan, Request request,
           std::span<const std::vector<Token>> prompts,
           std::vector<std::unique_ptr<ChoiceWriter>> writers)
      : call_(&call),
        plan_(std::move(plan)),
        writers_(std::move(writers)),
        max_tokens_(request.settings.max_tokens),
        batch_(call.service.engine, std::move(request), prompts, plan_->choices),
        envelope_({{"id", new_id(dialect.id_prefix)},
                   {"object", plan_->streams ? dialect.chunk_object : dialect.object},
                   {"created", unix_time()},
                   {"model", call.service.options.model_name},
                   {"system_fingerprint", call.service.system_fingerprint.get()}}) {}

  std::string whole() {
    joined_.resize(writers_.size());
    Ending ending =
        run([&](std::size_t index, Json entry) { joined_[index].add(std::move(entry)); });
    envelope_["usage"] = std::move(ending.usage);
    envelope_["nextok"] = std::move(ending.report);
    std::vector<std::string> pieces = {json::dump_open(envelope_), "\"choices\":["};
    for (std::size_t index = 0; index < writers_.size(); ++index) {
      joined_[index].add(std::move(ending.entries[index]));
      writers_[index]->reshape(joined_[index].fields());
      joined_[index].move_to(pieces);
      pieces.emplace_back(",");
    }
    pieces.back() = "]}";
    return concatenate(std::move(pieces));
  }

  void stream(const Writer& write) {
    const auto send = [&](std::string_view events) {
      if (!write(events)) {
        throw HttpError(kClientLeft, "the client has stopped reading");
      }
    };
    if (plan_->streams_usage) {
      envelope_["usage"] = nullptr;
    }
    Ending ending = run([&](std::size_t /*index*/, Json entry) { send(event(std::move(entry))); });
    if (plan_->streams_usage) {
      ending.entries.emplace_back();
    }
    for (Json& entry : std::span(ending.entries).first(ending.entries.size() - 1)) {
      send(event(std::move(entry)));
    }
    if (plan_->streams_usage) {
      envelope_["usage"] = std::move(ending.usage);
    }
    envelope_["nextok"] = std::move(ending.report);
    const std::string last = event(std::move(ending.entries.back())) + "data: [DONE]\n\n";
    call_->visit->leave();
    send(last);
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

  // Why a choice that has this much text may not go on, or nothing if it may.
  [[nodiscard]] std::string excess(std::size_t index, std::size_t text_bytes) const {
    if (text_bytes > kMaxReplyBytes / writers_.size()) {
      return fmt::format("the choices of a request share {} MiB of text", kMaxReplyBytes >> 20U);
    }
    if (!joined_.empty() && joined_[index].logprob_bytes() > kMaxLogprobBytes / writers_.size()) {
      return fmt::format("the choices of a request share {} MiB of logprobs, unless it is streamed",
                         kMaxLogprobBytes >> 20U);
    }
    return {};
  }

  [[nodiscard]] bool spent_its_share(const Reply& reply) const {
    return max_tokens_ != plan_->settings.decoding.max_tokens &&
           reply.finish_reason == FinishReason::length &&
           std::cmp_greater_equal(reply.tokens.size() - reply.replayed_tokens, max_tokens_);
  }

  Ending run(const std::function<void(std::size_t index, Json entry)>& deliver) {
    const auto offer = [&](std::size_t index, Json entry) {
      const bool is_given = !entry.is_null();
      if (is_given) {
        deliver(index, numbered(std::move(entry), index, nullptr));
      }
      return is_given;
    };
    const auto lead = [&](std::size_t index, const PromptLogprobs& scores) {
      while (offer(index, writers_[index]->lead(scores))) {
      }
    };
    for (std::size_t index = 0; index < writers_.size(); ++index) {
      offer(index, writers_[index]->open(batch_.text_start(index)));
    }
    std::vector<std::size_t> text_bytes(writers_.size());
    std::vector<std::string> cuts(writers_.size());
    std::vector<Reply> replies = batch_.run([&](std::size_t index, const Step& step) {
      lead(index, step.prompt_logprobs);
      offer(index, writers_[index]->write(step));
      text_bytes[index] += step.text.size();
      if (!step.finish_reason) {
        cuts[index] = excess(index, text_bytes[index]);
      }
      return cuts[index].empty();
    });
    Ending ending = {.usage = usage_of(replies)};
    for (std::size_t index = 0; index < replies.size(); ++index) {
      Reply& reply = replies[index];
      if (spent_its_share(reply)) {
        cuts[index] = fmt::format("the choices of a request share {} tokens", kMaxReplyTokens);
      }
      if (!cuts[index].empty()) {
        reply.finish_reason = FinishReason::length;
        reply.warnings.push_back("the reply ends early: " + cuts[index]);
      }
      lead(index, reply.prompt_logprobs);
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
    ending.report["settings"] = json::report(plan_->settings);
    ending.report["timings"] = engine::to_json(engine::timings_of(replies));
    ending.report["warnings"] = call_->fields.warnings();
    return ending;
  }

  Call* call_;
  std::shared_ptr<const Plan> plan_;
  std::vector<std::unique_ptr<ChoiceWriter>> writers_;
  std::vector<JoinedChoice> joined_;  // Empty for a stream.
  std::int64_t max_tokens_;           // The plan's, or else a choice's share.
  engine::ReplyGroup batch_;
  Json envelope_;
};

}  // namespace

HttpResponse respond(Call& call, const Dialect& dialect, std::shared_ptr<const Plan> plan,
                     Request request, std::span<const std::vector<Token>> prompts,
                     std::vector<std::unique_ptr<ChoiceWriter>> writers) {
  apply(call, *plan, prompts, request);
  call.fields.drop_values();  // The replies can then have their memory.
  const bool streams = plan->streams;
  const auto exchange = std::make_shared<Exchange>(call, dialect, std::move(plan),
                                                   std::move(request), prompts, std::move(writers));
  if (!streams) {
    return {exchange->whole()};
  }
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = [exchange](const Writer& write) { exchange->stream(write); }};
}

}  // namespace nextok::server
