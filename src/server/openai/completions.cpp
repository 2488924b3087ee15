// POST /v1/completions.

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>
#include <variant>

#include "base/utf8.h"
#include "server/limits.h"
#include "server/openai/response.h"

namespace nextok::server::openai {
namespace {

constexpr ObjectNames kCompletionNames = {"cmpl-", "text_completion", "text_completion"};

// An entry takes about a hundred bytes for each logprob, so a long echo is split into several.
constexpr std::size_t kEchoTokensPerEntry = 1024;

// The prompt that a request with `echo` gets back before each reply.
struct Echo {
  std::optional<std::string> text;
  std::vector<Token> tokens;
};

std::size_t characters(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return !base::is_continuation(byte); }));
}

// Counts characters for text_offset. An unfinished one counts, and so does each U+FFFD.
struct CharacterCounter {
  // Returns the characters that these bytes complete. They count once they are passed to add().
  std::string decode(std::string_view bytes) {
    std::string text;
    decoder.push(bytes, text);
    return text;
  }

  void add(std::string_view text) { whole += characters(text); }
  [[nodiscard]] std::size_t count() const { return whole + (decoder.held() != 0 ? 1 : 0); }

  base::Utf8Decoder decoder;
  std::size_t whole = 0;
};

// Writes a choice of /v1/completions. If `echo` is not null, its `text` must be set.
class TextChoice final : public ChoiceWriter {
 public:
  TextChoice(const Vocabulary& vocabulary, const ResponseOptions& options,
             std::shared_ptr<const Echo> echo)
      : vocabulary_(&vocabulary), options_(options), echo_(std::move(echo)) {}

  void write(const ReplyEvent& event, const Emit& emit) override {
    if (const auto* delta = std::get_if<event::BlockDelta>(&event)) {
      text_ += delta->text;
    } else if (const auto* picked = std::get_if<event::Picked>(&event)) {
      const Step& step = *picked->step;
      Json entry = start_entry(step.prompt_logprobs, emit);
      // Evaluation tools take the last entry after an echo for the generated token, whatever it is.
      if (step.record && (!step.ends || echo_)) {
        pending_.push_back({.offset = reply_start_ + reply_counter_.count(),
                            .bytes = step.record->bytes,
                            .scores = options_.scores_of(*step.record)});
        reply_counter_.add(reply_counter_.decode(picked->new_bytes));
      }
      flush_pending(entry, step.finish_reason.has_value());
      if (entry.size() != 1 || !entry["text"].get_ref<std::string&>().empty()) {
        emit(std::move(entry));
      }
    } else if (const auto* finish = std::get_if<event::Finish>(&event)) {
      Json entry = start_entry(finish->reply->prompt_logprobs, emit);
      flush_pending(entry, true);
      entry["finish_reason"] = finish_reason(*finish);
      emit(std::move(entry));
    }
  }

 private:
  // A token that starts past the text that has been sent, which a stop string may yet cut off.
  struct PendingToken {
    std::size_t offset = 0;
    std::string bytes;
    TokenScores scores;
  };

  // An entry with the reply's new text. All but the end of a long echo is emitted before it.
  Json start_entry(const PromptLogprobs& scores, const Emit& emit) {
    while (echo_ && scores && echo_->tokens.size() - echoed_tokens_ > kEchoTokensPerEntry) {
      emit(echo_entry(scores));
    }
    Json entry = echo_entry(scores);
    sent_characters_ += characters(text_);
    entry["text"].get_ref<std::string&>() += std::exchange(text_, {});
    return entry;
  }

  // An entry with the next tokens of the echo, if any are left. The first has the echo's text.
  Json echo_entry(const PromptLogprobs& scores) {
    Json entry = {{"text", ""}};
    if (!std::exchange(started_, true)) {
      if (options_.has_logprobs) {
        for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
          entry["logprobs"][key] = Json::array();
        }
      }
      if (echo_) {
        entry["text"] = *echo_->text;
        sent_characters_ = reply_start_ = characters(*echo_->text);
        unmatched_ = *echo_->text;
      }
    }
    if (echo_ && scores) {
      add_prompt(entry, *scores);
    }
    return entry;
  }

  // Adds the prompt tokens' logprobs. The tokenizer may have added a start token or a space, which
  // the text lacks, so those must not move the offsets.
  void add_prompt(Json& entry, const std::vector<TokenScores>& scores) {
    const std::size_t end = std::min(echo_->tokens.size(), echoed_tokens_ + kEchoTokensPerEntry);
    for (; echoed_tokens_ < end; ++echoed_tokens_) {
      const std::string_view bytes = vocabulary_->bytes(echo_->tokens[echoed_tokens_]);
      add(entry, bytes, echoed_tokens_ == 0 ? nullptr : &scores.at(echoed_tokens_ - 1),
          prompt_counter_.count());
      std::string text = prompt_counter_.decode(bytes);
      if (!unmatched_.starts_with(text) && text.starts_with(' ')) {
        text.erase(0, 1);
      }
      if (echoed_tokens_ != 0 || unmatched_.starts_with(text)) {
        const std::string_view matched = unmatched_.substr(0, text.size());
        unmatched_.remove_prefix(matched.size());
        prompt_counter_.add(matched);
      }
    }
  }

  void flush_pending(Json& entry, bool is_last) {
    for (; !pending_.empty() && (is_last || pending_.front().offset <= sent_characters_);
         pending_.pop_front()) {
      const PendingToken& token = pending_.front();
      add(entry, token.bytes, &token.scores, std::min(token.offset, sent_characters_));
    }
  }

  static void add(Json& entry, std::string_view bytes, const TokenScores* scores,
                  std::size_t offset) {
    const std::string name = token_name(bytes);
    Json top;
    if (scores != nullptr) {
      for (const Alternative& alternative : scores->alternatives) {
        top.emplace(token_name(alternative.bytes), finite(alternative.logprob));
      }
      top.emplace(name, finite(scores->logprob));
    }
    Json& logprobs = entry["logprobs"];
    logprobs["tokens"].push_back(name);
    logprobs["token_logprobs"].push_back(scores != nullptr ? Json(finite(scores->logprob))
                                                           : Json());
    logprobs["top_logprobs"].push_back(std::move(top));
    logprobs["text_offset"].push_back(offset);
  }

  const Vocabulary* vocabulary_;
  ResponseOptions options_;
  bool started_ = false;
  std::string text_;  // What has come since the last entry.
  std::size_t sent_characters_ = 0;

  std::shared_ptr<const Echo> echo_;  // Or null.
  std::size_t echoed_tokens_ = 0;
  std::string_view unmatched_;  // The echo's text after the echoed tokens.
  CharacterCounter prompt_counter_;

  std::size_t reply_start_ = 0;
  CharacterCounter reply_counter_;
  std::deque<PendingToken> pending_;
};

// Has the engine score the prompts, which an echo with logprobs lists.
void score_prompts(RequestBody& body, const ResponseOptions& options, PreparedRequest& prepared) {
  Request& request = prepared.request;
  if (request.settings.token_healing || request.keep_end) {
    throw InputError("echo",
                     fmt::format("echo with logprobs cannot go with {}, which changes the prompt",
                                 request.keep_end ? "keep_end" : "token_healing"));
  }
  if (options.policy_logprobs) {
    body.warn("logprobs_mode policy applies to the reply: the prompt's logprobs are raw");
  }
  request.prompt_logprobs = static_cast<std::size_t>(request.settings.top_logprobs);
  std::size_t logprobs = 0;
  for (const std::vector<Token>& prompt : prepared.prompts) {
    logprobs += prompt.size() * prepared.choices * (*request.prompt_logprobs + 1);
  }
  if (logprobs > kMaxEchoLogprobs) {
    throw InputError("echo", fmt::format("echo would give {} logprobs, more than {}", logprobs,
                                         kMaxEchoLogprobs));
  }
}

// One for each prompt, with its text if it has any. prepare() is about to take those texts.
std::vector<std::shared_ptr<Echo>> start_echoes(const std::vector<Prompt>& prompts) {
  std::vector<std::shared_ptr<Echo>> echoes;
  for (const Prompt& prompt : prompts) {
    const auto* raw = std::get_if<RawPrompt>(&prompt);
    echoes.push_back(std::make_shared<Echo>());
    echoes.back()->text = raw != nullptr ? std::optional(raw->text) : std::nullopt;
  }
  return echoes;
}

void finish_echoes(const Model& model, const PreparedRequest& prepared,
                   const std::vector<std::shared_ptr<Echo>>& echoes) {
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < echoes.size(); ++index) {
    Echo& echo = *echoes[index];
    echo.tokens = prepared.prompts[index];
    if (!echo.text) {
      echo.text = model.detokenize(echo.tokens);
    }
    bytes += json::dump(*echo.text).size() * prepared.choices;
    if (bytes > kMaxEchoBytes) {
      throw InputError(
          "echo", fmt::format("echo would give more than {} MiB of text", kMaxEchoBytes >> 20U));
    }
  }
}

}  // namespace

HttpResponse completions(RequestContext& context) {
  RequestBody& body = context.body;
  const Engine& engine = context.service.engine;
  GenerateRequest request;
  const ResponseOptions options = read_completion(context.reading(), request);
  const auto echoes =
      options.has_echo ? start_echoes(request.prompts) : std::vector<std::shared_ptr<Echo>>();

  PreparedRequest prepared = prepare_request(context, std::move(request));
  finish_echoes(engine.model(), prepared, echoes);
  if (options.has_echo && options.has_logprobs) {
    score_prompts(body, options, prepared);
  }
  std::vector<std::unique_ptr<ChoiceWriter>> choices(prepared.prompts.size() * prepared.choices);
  for (std::size_t index = 0; index < choices.size(); ++index) {
    choices[index] =
        std::make_unique<TextChoice>(engine.vocabulary(), options,
                                     options.has_echo ? echoes[index / prepared.choices] : nullptr);
  }
  return respond(context, std::move(prepared),
                 make_writer(context.service, kCompletionNames, options, std::move(choices)));
}

}  // namespace nextok::server::openai
