#pragma once

// Autocomplete, to be called on every keystroke. docs/guides/autocomplete.md is its manual.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/settings.h"
#include "nextok/engine/engine.h"
#include "nextok/engine/prepare.h"
#include "nextok/engine/request.h"
#include "nextok/engine/request_options.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

inline constexpr std::size_t kMaxCandidates = 16;

// Text from elsewhere that may help the model, such as a part of another open file.
struct Snippet {
  std::string file_name;
  std::string text;
};

// Where a suggestion of several lines ends. Each cuts it before a line break.
struct LineLimits {
  std::size_t min_indent = 0;  // Before a line that starts with fewer spaces and tabs than this.
  // With the line that it is in, once the prompt or the reply has taken longer than this.
  std::optional<std::chrono::milliseconds> prompt_time = {};
  std::optional<std::chrono::milliseconds> reply_time = {};
};

struct CompleteOptions {
  // The text after the caret. The model must have fill-in-the-middle tokens.
  std::optional<std::string> suffix = {};
  std::size_t candidates = 1;  // The most that are wanted.
  // A candidate ends with its last word that reaches this, and is withheld if none does.
  double min_confidence = 0;
  bool keep_end = false;  // A text too long for the context loses its start, and is no error.

  std::optional<SamplingSettings> sampling = {};  // By default, the model's own.
  DecodeSettings settings = {.max_tokens = 32,
                             .stop_at_line_break = true,
                             .token_healing = true,
                             .stop_at_sentence_end = true};
  std::optional<DraftOptions> draft = {};  // By default, the engine's.
  // While it is true, complete() throws Cancelled. What it has evaluated serves the next call.
  const std::atomic<bool>* cancel = nullptr;
  std::string cache_scope = {};  // These two are as in Request.
  bool cache_prompt = true;
  std::vector<Snippet> snippets = {};  // They come before the text, the oldest first.
  LineLimits lines = {};
};

struct Word {
  std::string text;  // With the white space and punctuation before it.
  // The probability that the suggestion is right through this word, given what was typed.
  double confidence = 0;
};

struct Candidate {
  // The bytes to append. After a text that ends inside a character they start with the rest of it,
  // whereas reply.text starts with the whole of it.
  std::string text;
  double confidence = 0;  // That of its first word; 0 if the text is blank.
  Reply reply;
  // Joined, they are `text`. Punctuation after the last word is an entry of its own.
  std::vector<Word> words = {};
};

struct Completion {
  // Their first words differ, and the most confident comes first. The two lists hold at least one
  // between them, and its text is blank only if it is the only one.
  std::vector<Candidate> candidates;
  std::vector<Candidate> withheld;  // Each has only its first word.
  std::vector<Token> prompt;        // Before healing.
  std::vector<std::string> warnings;
  bool is_truncated = false;  // Some of the input was left out, as a warning says.

  // That of the best candidate, if there is one.
  [[nodiscard]] std::string text() const {
    return candidates.empty() ? std::string() : candidates.front().text;
  }
  // Even if it is withheld.
  [[nodiscard]] const Candidate& best() const {
    return (candidates.empty() ? withheld : candidates).front();
  }
};

// Throws SettingError.
void validate(const CompleteOptions& options);

struct PreparedCompletion {
  CompleteOptions options;
  ReplySettings settings;             // Each with its source, and with a seed.
  std::vector<std::string> warnings;  // Of what was given to no effect.
};

// As prepare() does for a request: puts options that were given by name, the policy's and the
// model's own over `options`. Throws SettingError, also for one that does not apply to
// autocomplete.
PreparedCompletion prepare_completion(const Model& model, CompleteOptions options, Options named,
                                      const RequestPolicy& policy = {});

// A context that holds the text and its completion, for a program that has yet to load the weights.
// `limit` is the most that it may be, or 0 for the model's own. Throws what complete() would.
std::size_t context_for(const Model& model, std::string_view text, const CompleteOptions& options,
                        std::size_t limit = 0);

// Continues `text`, which is UTF-8 and is never parsed for special tokens. `on_step` follows the
// reply that a single candidate would be, and gets no text that a cut takes back. Any thread may
// call it. Throws InputError and Cancelled.
[[nodiscard]] Completion complete(const Engine& engine, std::string_view text,
                                  const CompleteOptions& options = {},
                                  const StepCallback& on_step = {});

}  // namespace nextok
