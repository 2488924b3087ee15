#include "server/text_writer.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/utf8.h"
#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok::server {
namespace {

// An entry is a tree of about a hundred bytes for each logprob, so a long echo takes several.
constexpr std::size_t kEchoTokensPerEntry = 1024;

std::size_t characters(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(
      text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }));
}

// Counts the characters that have begun in some bytes, with each U+FFFD that they will become.
struct CharacterCounter {
  // The characters that these bytes complete, which add() has yet to count.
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

class TextWriter final : public ChoiceWriter {
 public:
  TextWriter(const Vocabulary& vocabulary, std::shared_ptr<const Plan> plan,
             std::shared_ptr<const Echo> echo)
      : vocabulary_(&vocabulary), plan_(std::move(plan)), echo_(std::move(echo)) {}

  Json open(const decoding::TextStart& start) override {
    replayed_ = start.replayed;
    drops_space_ = start.is_new && decoding::VocabularyTables::of(*vocabulary_).adds_space_prefix;
    return {};
  }

  Json lead(const PromptLogprobs& scores) override {
    const bool is_long = echo_ && scores && echo_->tokens.size() - echoed_ > kEchoTokensPerEntry;
    return is_long ? start(scores) : Json();
  }

  Json write(const Step& step) override {
    Json entry = start(step.prompt_logprobs);
    entry["text"].get_ref<std::string&>() += step.text;
    sent_ += characters(step.text);
    // Evaluation tools take the last entry after an echo to be the generated token, whatever it is.
    if (step.record && (!step.ends || echo_)) {
      held_.push_back({.offset = reply_start_ + reply_.count(),
                       .bytes = step.record->bytes,
                       .scores = plan_->scores_of(*step.record)});
      reply_.add(reply_.decode(new_bytes(step.token)));
    }
    add_held(entry, step.finish_reason.has_value());
    const bool is_empty = entry.size() == 1 && entry["text"].get_ref<std::string&>().empty();
    return is_empty ? Json() : entry;
  }

  Json finish(const Reply& reply) override {
    Json entry = start(reply.prompt_logprobs);
    add_held(entry, true);
    return entry;
  }

 private:
  // A token that starts past the text that has been sent, which a stop string may yet cut off.
  struct HeldToken {
    std::size_t offset = 0;
    std::string bytes;
    TokenScores scores;
  };

  // An entry with no token of the reply. The first has the echo's text.
  Json start(const PromptLogprobs& scores) {
    Json entry = {{"text", ""}};
    if (!std::exchange(started_, true)) {
      if (plan_->has_logprobs()) {
        for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
          entry["logprobs"][key] = Json::array();
        }
      }
      if (echo_) {
        entry["text"] = echo_->text;
        sent_ = reply_start_ = characters(echo_->text);
        unmatched_ = echo_->text;
      }
    }
    if (echo_ && scores) {
      add_prompt(entry, *scores);
    }
    return entry;
  }

  // The text may lack a start token, or a space, that the tokenizer added.
  void add_prompt(Json& entry, const std::vector<TokenScores>& scores) {
    const std::size_t end = std::min(echo_->tokens.size(), echoed_ + kEchoTokensPerEntry);
    for (; echoed_ < end; ++echoed_) {
      const std::string_view bytes = vocabulary_->bytes(echo_->tokens[echoed_]);
      add(entry, bytes, echoed_ == 0 ? nullptr : &scores.at(echoed_ - 1), prompt_.count());
      std::string text = prompt_.decode(bytes);
      if (!unmatched_.starts_with(text) && text.starts_with(' ')) {
        text.erase(0, 1);
      }
      if (echoed_ != 0 || unmatched_.starts_with(text)) {
        const std::string_view matched = unmatched_.substr(0, text.size());
        unmatched_.remove_prefix(matched.size());
        prompt_.add(matched);
      }
    }
  }

  // What a token of the reply adds to its text.
  std::string_view new_bytes(Token token) {
    std::string_view bytes = vocabulary_->text(token);
    if (!bytes.empty() && std::exchange(drops_space_, false) && bytes.front() == ' ') {
      bytes.remove_prefix(1);
    }
    const std::size_t skipped = std::min(replayed_, bytes.size());
    replayed_ -= skipped;
    return bytes.substr(skipped);
  }

  void add_held(Json& entry, bool is_last) {
    for (; !held_.empty() && (is_last || held_.front().offset <= sent_); held_.pop_front()) {
      const HeldToken& token = held_.front();
      add(entry, token.bytes, &token.scores, std::min(token.offset, sent_));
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
  std::shared_ptr<const Plan> plan_;
  bool started_ = false;
  std::size_t sent_ = 0;  // Characters of text.

  std::shared_ptr<const Echo> echo_;  // Or null.
  std::size_t echoed_ = 0;            // Tokens.
  std::string_view unmatched_;        // The echo's text after those.
  CharacterCounter prompt_;

  std::size_t reply_start_ = 0;
  std::size_t replayed_ = 0;  // Bytes of the prompt that the reply has yet to repeat.
  bool drops_space_ = false;
  CharacterCounter reply_;
  std::deque<HeldToken> held_;
};

}  // namespace

std::unique_ptr<ChoiceWriter> make_text_writer(const Vocabulary& vocabulary,
                                               std::shared_ptr<const Plan> plan,
                                               std::shared_ptr<const Echo> echo) {
  return std::make_unique<TextWriter>(vocabulary, std::move(plan), std::move(echo));
}

}  // namespace nextok::server
