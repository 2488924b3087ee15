#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply_format.h"
#include "chat/template.h"

namespace nextok::chat {

struct PrompterOptions {
  std::string source;
  std::optional<std::string> tool_use_source = {};  // Replaces it for a request that has tools.
  std::map<std::string, std::string> tokens = {};   // Such as bos_token, and their spellings.
  RegionMarkers markers = {};
  std::string default_kwargs = "{}";  // A JSON object.
};

struct Prompt {
  std::vector<Span> spans;
  ReplyFormat format;     // But for starts_in_reasoning, which takes a vocabulary to know.
  bool continues = true;  // The reply is the rest of a text, and does not start a new one.
  std::vector<std::string> warnings;
};

// Checks chat requests, and renders them under one model's templates. Threads may share it.
class Prompter {
 public:
  // Both throw InputError. Rendering throws Cancelled soon after `cancel` is set.
  explicit Prompter(const PrompterOptions& options);
  [[nodiscard]] Prompt render(const OrderedJson& body,
                              const std::atomic<bool>* cancel = nullptr) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// Gives a request the fields that it lacks, but no default for reasoning that its own fields go
// against.
void add_defaults(const OrderedJson& defaults, OrderedJson& request);

}  // namespace nextok::chat
