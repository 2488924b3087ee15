#include "server/generation.h"

#include <fmt/format.h>

#include <utility>
#include <variant>

#include "nextok/json/logprobs.h"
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
    const std::vector<Reply> replies = stream_.run([&](std::size_t index, const ReplyEvent& event) {
      writer_->write(index, event, send);
      if (std::holds_alternative<event::Picked>(event) &&
          writer_->logprob_bytes(index) > max_logprob_bytes_) {
        stream_.cut(index, fmt::format("the choices of a request share {} MiB of logprobs, unless "
                                       "it is streamed",
                                       kMaxLogprobBytes >> 20U));
      }
    });
    for (const Reply& reply : replies) {
      context_->body.warn(reply.warnings);
      context_->service.metrics.count_reply(reply);
    }
    return writer_->finish(usage_of(replies), report(replies));
  }

 private:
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

}  // namespace

std::string cache_scope(RequestContext& context) {
  Json parts = {context.key_id.empty() ? context.client_address : context.key_id};
  for (const std::string_view key : {"cache_scope", "cache_salt", "user", "safety_identifier"}) {
    const OrderedJson* value = context.body.take(key);
    parts.push_back(value != nullptr ? Json(*value) : Json());
  }
  return sha256(json::dump(parts));  // Each cache keeps its scope, and a salt may be long.
}

std::optional<std::string> read_suffix(RequestContext& context) {
  std::optional<std::string> suffix = context.body.text("suffix");
  return suffix == "" && !context.service.engine.model().info().can_infill ? std::nullopt : suffix;
}

PreparedRequest prepare_request(RequestContext& context, GenerateRequest request) {
  request.options.set(&RequestOptions::cache_scope, cache_scope(context));
  request.cancel = context.ticket->cancel();
  const Service& service = context.service;
  PreparedRequest prepared = prepare(service.engine.model(), std::move(request), service.policy);
  context.body.warn(prepared.warnings);
  return prepared;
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
          .stream = stream};
}

}  // namespace nextok::server
