#include "server/generation.h"

#include <fmt/format.h>

#include <random>
#include <utility>
#include <variant>

#include "nextok/json/logprobs.h"
#include "server/heartbeat.h"
#include "server/limits.h"

namespace nextok::server {
namespace {

// One request's replies, on their way from the engine to a writer.
class Responder {
 public:
  Responder(RequestContext& context, PreparedRequest prepared,
            std::unique_ptr<ResponseWriter> writer)
      : context_(&context),
        writer_(std::move(writer)),
        settings_(std::move(prepared.settings)),
        max_logprob_bytes_(kMaxLogprobBytes / (prepared.prompts.size() * prepared.choices)),
        stream_(context.service.engine, std::move(prepared)) {}

  std::string run(const ResponseWriter::Send& send) {
    const std::vector<Reply> replies = decode(send);
    for (const Reply& reply : replies) {
      context_->body.warn(reply.warnings);
      context_->service.metrics.count_reply(reply);
    }
    return writer_->finish(usage_of(replies), report(replies));
  }

  [[nodiscard]] ResponseWriter& writer() { return *writer_; }

 private:
  std::vector<Reply> decode(const ResponseWriter::Send& send) {
    Heartbeat heartbeat;
    if (send && writer_->has_heartbeat()) {
      heartbeat.start([&] { send(writer_->heartbeat()); });
    }
    return stream_.run([&](std::size_t index, const ReplyEvent& event) {
      const auto pause = heartbeat.pause();
      writer_->write(index, event, send);
      if (std::holds_alternative<event::Picked>(event) &&
          writer_->logprob_bytes(index) > max_logprob_bytes_) {
        stream_.cut(
            index,
            fmt::format("the choices of a request share {} MiB of logprobs{}",
                        kMaxLogprobBytes >> 20U,
                        writer_->keeps_streamed_logprobs() ? "" : ", unless it is streamed"));
      }
    });
  }

  Json report(std::span<const Reply> replies) {
    Json report = {{"timings", by_name(timings_of(replies))},
                   {"warnings", context_->body.warnings()}};
    report["settings"] = json::report(settings_);
    for (const Reply& reply : replies) {
      if (reply.logprobs) {
        const auto& [count, raw, policy, tokens] = *reply.logprobs;
        Json summary = json::write(LogprobReport{count, raw, policy});
        summary.erase("tokens");
        report["logprobs"].push_back(std::move(summary));
      }
    }
    return report;
  }

  RequestContext* context_;
  std::unique_ptr<ResponseWriter> writer_;
  ReplySettings settings_;
  std::size_t max_logprob_bytes_;  // Of each reply.
  ReplyStream stream_;
};

PreparedRequest prepare_under(const RequestPolicy& policy, RequestContext& context,
                              GenerateRequest request) {
  request.options.set(&RequestOptions::cache_scope, cache_scope(context));
  request.cancel = context.ticket->cancel();
  PreparedRequest prepared = prepare(context.service.engine.model(), std::move(request), policy);
  context.body.warn(prepared.warnings);
  return prepared;
}

}  // namespace

std::string cache_scope(RequestContext& context) {
  Json parts = {context.key_id.empty() ? context.client_address : context.key_id};
  for (const std::string_view key : {"cache_scope", "cache_salt", "user", "safety_identifier"}) {
    const OrderedJson* value = context.body.take(key);
    parts.push_back(value != nullptr ? Json(*value) : Json());
  }
  return sha256(json::dump(parts));  // Each cache keeps its scope, and a salt may be long.
}

PreparedRequest prepare_request(RequestContext& context, GenerateRequest request) {
  return prepare_under(context.service.policy, context, std::move(request));
}

std::size_t count_prompt_tokens(RequestContext& context, GenerateRequest request) {
  RequestPolicy policy = context.service.policy;
  policy.context = policy.limits.prompt_tokens;
  // These keep the server's own defaults from refusing a request that is to have no reply.
  request.options.set(&DecodeSettings::single_line, false)
      .set(&DecodeSettings::max_tokens, 0)
      .set(&DecodeSettings::min_tokens, 0);
  return prepare_under(policy, context, std::move(request)).prompts.front().size();
}

std::string new_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

std::string named_event(std::string_view name, std::string_view data) {
  return fmt::format("event: {}\ndata: {}\n\n", name, data);
}

std::string with_member(const Json& object, std::string_view key, std::string_view value) {
  std::string text = json::dump_open(object) + json::dump(key) + ":";
  text.reserve(text.size() + value.size() + 1);
  text.append(value).append("}");
  return text;
}

void add_item(std::string& items, std::string_view item) {
  items.append(items.empty() ? "" : ",").append(item);
}

HttpResponse respond(RequestContext& context, PreparedRequest prepared,
                     std::unique_ptr<ResponseWriter> writer) {
  context.body.drop_values();  // The replies can then have their memory.
  const bool streams = writer->streams();
  const auto responder =
      std::make_shared<Responder>(context, std::move(prepared), std::move(writer));
  if (!streams) {
    return {responder->run({})};
  }
  const auto stream = [responder, &context](const Writer& write) {
    const auto send = [&](std::string_view bytes) {
      if (!write(bytes)) {
        throw HttpError(kClientLeft, "the client has stopped reading");
      }
    };
    const std::string end = responder->run(send);
    context.ticket->leave();
    send(end);
  };
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = stream,
          .stream_error = [responder](const std::string& body) {
            return responder->writer().fail(body);
          }};
}

}  // namespace nextok::server
