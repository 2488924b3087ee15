#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/formats/find.h"
#include "chat/policy.h"

namespace nextok::chat {

struct RendererOptions {
  std::optional<std::string> source;
  // Replaces `source` for a request that has tools.
  std::optional<std::string> tool_use_source = {};
  std::map<std::string, std::string> tokens = {};  // Such as bos_token, and their spellings.
  SpecialTokens special_tokens = {};
  std::optional<ReplyFormat> stated_format = {};
};

struct Prompt {
  std::vector<Span> spans;
  ReplyPolicy policy;     // The caller sets starts_in_reasoning, which needs a tokenizer.
  bool continues = true;  // The reply continues the prompt's text, and does not open a new turn.
  std::vector<std::string> warnings;
};

// Checks chat requests, and renders them under one model's templates. Threads may share it.
class PromptRenderer {
 public:
  // A model whose template is missing or broken still serves raw prompts, so that is no error yet.
  // Throws InputError for a stated format that the model cannot write.
  explicit PromptRenderer(const RendererOptions& options);

  [[nodiscard]] const FoundFormat& found() const;

  // Throws InputError if the template is missing or cannot be parsed.
  void check() const;

  // Throws InputError, and Cancelled soon after `cancel` is set.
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
