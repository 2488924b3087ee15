#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/jinja/template.h"
#include "chat/reply_format.h"

namespace nextok::chat {

struct RendererOptions {
  std::string source;
  std::optional<std::string> tool_use_source =
      {};  // Replaces `source` for a request that has tools.
  std::map<std::string, std::string> tokens = {};  // Such as bos_token, and their spellings.
  RegionMarkers markers = {};
};

struct Prompt {
  std::vector<Span> spans;
  ReplyFormat format;     // The caller sets starts_in_reasoning, which needs a tokenizer.
  bool continues = true;  // The reply continues the prompt's text, and does not open a new turn.
  std::vector<std::string> warnings;
};

// Checks chat requests, and renders them under one model's templates. Threads may share it.
class PromptRenderer {
 public:
  // Both throw InputError. Rendering throws Cancelled soon after `cancel` is set.
  explicit PromptRenderer(const RendererOptions& options);
  [[nodiscard]] Prompt render(const OrderedJson& body,
                              const std::atomic<bool>* cancel = nullptr) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// Gives a request each default that it lacks, unless that contradicts what it says about reasoning.
// Template variables are merged.
void add_defaults(const OrderedJson& defaults, OrderedJson& request);

}  // namespace nextok::chat
