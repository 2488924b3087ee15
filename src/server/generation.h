#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/context.h"

// What every HTTP dialect shares. A dialect reads a body into a GenerateRequest, gives that to
// prepare_request(), and gives the result to respond(), with a writer of its own.
namespace nextok::server {

// The caller's own, narrowed by the fields cache_scope, cache_salt, user and safety_identifier.
std::string cache_scope(RequestContext& context);

// prepare(), with the server's defaults and limits, in the caller's cache scope. The work stops if
// the client leaves. The warnings join those of the body.
PreparedRequest prepare_request(RequestContext& context, GenerateRequest request);

// The tokens of a request's prompt, which may be more than the context holds.
std::size_t count_prompt_tokens(RequestContext& context, GenerateRequest request);

// A prefix and 24 random digits.
std::string new_id(std::string_view prefix);

// A server-sent event with a name. `data` is one line.
std::string named_event(std::string_view name, std::string_view data);

// An object's text with one more member, whose value is JSON text already. What grows with a reply
// is kept as text, since Json values take seven times the memory.
std::string with_member(const Json& object, std::string_view key, std::string_view value);

// Appends JSON text to the inside of a list.
void add_item(std::string& items, std::string_view item);

// Puts the events of a request's replies into a dialect's words.
class ResponseWriter {
 public:
  // Sends bytes of a stream at once. Throws if the client has left.
  using Send = std::function<void(std::string_view bytes)>;

  ResponseWriter() = default;
  ResponseWriter(const ResponseWriter&) = delete;
  ResponseWriter& operator=(const ResponseWriter&) = delete;
  virtual ~ResponseWriter() = default;

  [[nodiscard]] virtual bool streams() const = 0;

  // `send` is empty unless the response is a stream.
  virtual void write(std::size_t index, const ReplyEvent& event, const Send& send) = 0;

  // Returns the body of a plain response, or the end of a stream. `report` is the field `nextok`.
  virtual std::string finish(const Usage& usage, Json report) = 0;

  // How many bytes of logprobs it keeps for one reply, since those need a limit.
  [[nodiscard]] virtual std::size_t logprob_bytes(std::size_t /*index*/) const { return 0; }
  [[nodiscard]] virtual bool keeps_streamed_logprobs() const { return false; }

  // The last events of a stream that has failed. `error` is what a refusal's body would be.
  virtual std::string fail(const std::string& error) { return "data: " + error + "\n\n"; }

  // Whether a stream that has been silent for a while gets heartbeat(), which must be an event that
  // says nothing new. Agents give up on a stream that is silent through a long prefill.
  [[nodiscard]] virtual bool has_heartbeat() const { return false; }
  virtual std::string heartbeat() { return {}; }
};

// Decodes the replies. What can be refused is, before a stream starts.
HttpResponse respond(RequestContext& context, PreparedRequest prepared,
                     std::unique_ptr<ResponseWriter> writer);

}  // namespace nextok::server
