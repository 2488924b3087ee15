#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/generation.h"
#include "server/openai/openai.h"

namespace nextok::server::openai {

// Puts one reply's events into entries of `choices`, as the chunks of a stream have them. A plain
// response is those entries joined, so the two cannot differ.
class ChoiceWriter {
 public:
  using Emit = std::function<void(Json entry)>;

  ChoiceWriter() = default;
  ChoiceWriter(const ChoiceWriter&) = delete;
  ChoiceWriter& operator=(const ChoiceWriter&) = delete;
  virtual ~ChoiceWriter() = default;

  // The last entry for a Finish event has the finish_reason.
  virtual void write(const ReplyEvent& event, const Emit& emit) = 0;

  // Turns the joined entries into the choice of a plain response.
  virtual void reshape(Json& /*choice*/) {}
};

// The names in a route's responses.
struct ObjectNames {
  std::string_view id_prefix;
  std::string_view object;
  std::string_view chunk_object;
};

// There is a ChoiceWriter for each choice of each prompt, in that order.
std::unique_ptr<ResponseWriter> make_writer(const Service& service, const ObjectNames& names,
                                            const ResponseOptions& options,
                                            std::vector<std::unique_ptr<ChoiceWriter>> choices);

const char* finish_reason(const event::Finish& finish);

// JSON has no infinities. This is OpenAI's stand-in.
inline double finite(double logprob) { return logprob > -9999 ? logprob : -9999; }

// A token's bytes as OpenAI names them: as text, or if they are not UTF-8 as in "bytes:\xe2\x9c".
std::string token_name(std::string_view bytes);

}  // namespace nextok::server::openai
