#pragma once

#include <string>
#include <vector>

#include "chat/formats/format.h"
#include "chat/jinja/template.h"

namespace nextok::chat {

// Writes tools, calls and results into the content of messages, for a template that does not show
// them. It serves one prompt.
//
// Content is data, which never becomes a marker token, and some templates cut it at their markers.
// So a call or a result goes through the template as a stand-in that no user can guess, and
// restore() puts it back.
class ToolText {
 public:
  // The format must outlive it.
  explicit ToolText(const CallFormat& format) : format_(&format) {}

  // The messages are as read_messages() gives them.
  void describe(const OrderedJson& tools, OrderedJson& messages);
  void write_calls(OrderedJson& messages);
  // With `only_lone`, it leaves those that follow calls.
  void write_results(OrderedJson& messages, bool only_lone);

  // Throws InputError if the template has repeated them past its limit on memory.
  void restore(std::vector<Span>& spans) const;

 private:
  std::string stand_in(std::vector<Span> spans);

  const CallFormat* format_;
  std::string secret_;
  std::vector<std::vector<Span>> texts_;  // By the number in their stand-ins.
};

}  // namespace nextok::chat
