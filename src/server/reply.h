#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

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

  // These two give null when there is nothing to send.
  virtual Json open() { return {}; }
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

// There is a writer for each choice of each request, in that order. What can be refused is, before
// a stream starts.
HttpResponse respond(Call& call, const Dialect& dialect, const Plan& plan,
                     std::span<const Request> requests,
                     std::vector<std::unique_ptr<ChoiceWriter>> writers);

}  // namespace nextok::server
