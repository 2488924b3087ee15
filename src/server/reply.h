#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "decode/text/text_start.h"
#include "server/plan.h"

namespace nextok::server {

// How a route words one choice, as the entries of `choices` in a stream's chunks. A plain response
// is those entries joined, so the two cannot differ.
class ChoiceWriter {
 public:
  ChoiceWriter() = default;
  ChoiceWriter(const ChoiceWriter&) = delete;
  ChoiceWriter(ChoiceWriter&&) = delete;
  ChoiceWriter& operator=(const ChoiceWriter&) = delete;
  ChoiceWriter& operator=(ChoiceWriter&&) = delete;
  virtual ~ChoiceWriter() = default;

  // These three give null when there is nothing to send.
  virtual Json open(const decoding::TextStart& start) = 0;
  // It is called until it gives null, before each write() and before finish().
  virtual Json lead(const PromptLogprobs& /*scores*/) { return {}; }
  virtual Json write(const Step& step) = 0;
  // The last entry. If it has no finish_reason, the reply's is added.
  virtual Json finish(const Reply& reply) = 0;
  // Turns the joined entries into the choice of a plain response.
  virtual void reshape(Json& /*choice*/) {}
};

// The names in a route's responses.
struct Dialect {
  std::string_view id_prefix;
  std::string_view object;
  std::string_view chunk_object;
};

// `request` lacks all that the plan has, and its prompt is not read. There is a writer for each
// choice of each prompt, in that order. What can be refused is, before a stream starts.
HttpResponse respond(Call& call, const Dialect& dialect, std::shared_ptr<const Plan> plan,
                     Request request, std::span<const std::vector<Token>> prompts,
                     std::vector<std::unique_ptr<ChoiceWriter>> writers);

}  // namespace nextok::server
