// What prepare() does for a request, for scores: it tokenizes each candidate with its prompt.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "base/check_settings.h"
#include "base/utf8.h"
#include "engine/chat/turn.h"
#include "engine/model.h"
#include "engine/prompt/prompt.h"
#include "engine/request/defaults.h"
#include "engine/request/limits.h"
#include "nextok/engine/score.h"

namespace nextok {
namespace engine {
namespace {

// The options that shape a prompt or its cache. The others are about a reply.
constexpr auto kScoreOptions = std::to_array<std::string_view>(
    {"parse_special", "cache_scope", "cache_prompt", "system", "tools", "reasoning_effort",
     "chat_template_kwargs", "add_generation_prompt", "continue_final_message"});

// Bounds the work on a text that gives few tokens or none, which a limit on tokens would not.
constexpr std::size_t kMaxBytesPerToken = 16;

Options options_for_scores(Options given) {
  Options kept;
  Options::for_each_option([&](const auto& setting, auto field) {
    const Source source = given.source(setting.name);
    if (std::ranges::count(kScoreOptions, setting.name) != 0) {
      kept.set(field, given.take(field), source);
    } else if (source == Source::request) {
      kept.warn(fmt::format("{} has no effect: it cannot apply to scores", setting.name));
    }
  });
  std::ranges::for_each(given.warnings(), [&](const std::string& each) { kept.warn(each); });
  return kept;
}

std::string candidate_field(std::size_t index) { return fmt::format("candidates[{}]", index); }

[[noreturn]] void refuse_candidate(std::size_t index, std::string_view cause) {
  throw InputError(candidate_field(index), fmt::format("{} {}", candidate_field(index), cause));
}

void check_candidates(std::span<const std::string> candidates) {
  if (candidates.empty() || candidates.size() > kMaxScoreCandidates) {
    throw InputError("candidates", fmt::format("candidates must have from 1 to {} texts, not {}",
                                               kMaxScoreCandidates, candidates.size()));
  }
  std::map<std::string_view, std::size_t> seen;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    if (candidates[index].empty()) {
      refuse_candidate(index, "is empty");
    }
    if (!base::is_utf8(candidates[index])) {
      refuse_candidate(index, "is not UTF-8");
    }
    if (const auto [first, is_new] = seen.emplace(candidates[index], index); !is_new) {
      refuse_candidate(index, fmt::format("repeats {}, and would take half of its probability",
                                          candidate_field(first->second)));
    }
  }
}

// Whether the start of a finished answer closes or leaves out the reasoning of a new turn, or adds
// the header of an answer. Only the template's own text counts.
bool skips_reasoning(const chat::ReplyFormat& format, std::span<const chat::Span> new_turn,
                     std::span<const chat::Span> answer) {
  const auto count = [](std::span<const chat::Span> spans, const std::string& marker) {
    std::ptrdiff_t found = 0;
    for (const chat::Span& span : spans) {
      std::size_t at = span.is_data || marker.empty() ? std::string::npos : span.text.find(marker);
      for (; at != std::string::npos; at = span.text.find(marker, at + 1)) {
        ++found;
      }
    }
    return found;
  };
  const auto gain = [&](const std::string& marker) {
    return count(answer, marker) - count(new_turn, marker);
  };
  return gain(format.reasoning_close) > std::min<std::ptrdiff_t>(0, gain(format.reasoning_open)) ||
         std::ranges::any_of(format.answer_open,
                             [&](const std::string& header) { return gain(header) > 0; });
}

class ScorePreparation {
 public:
  ScorePreparation(const ModelData& model, ScoreRequest request, const RequestPolicy& policy)
      : model_(model),
        given_(std::move(request)),
        options_(options_for_scores(std::move(given_.options))),
        policy_(policy),
        limits_{.context = policy.context != 0 ? policy.context : model.info().trained_context,
                .cancel = given_.cancel} {}

  PreparedScores run() {
    check_candidates(given_.candidates);
    check_fits_prompt();
    const Options defaults = options_for_scores(policy_.defaults);
    json::OrderedJson fields = take_fields(options_, defaults);
    options_.fill_from(defaults);
    made_.warnings = options_.check();
    if (options_.source("parse_special") == Source::request &&
        options_.get(&RequestOptions::parse_special) && raw() == nullptr) {
      made_.warnings.emplace_back("parse_special has no effect: it needs a raw text");
    }
    if (is_chat()) {
      render(std::move(fields));
    }
    add_prompt();
    for (std::string& text : given_.candidates) {
      add_candidate(std::move(text));
    }
    finish();
    return std::move(made_);
  }

 private:
  [[nodiscard]] const RawPrompt* raw() const { return std::get_if<RawPrompt>(&given_.prompt); }
  [[nodiscard]] const std::vector<Token>* ids() const {
    return std::get_if<std::vector<Token>>(&given_.prompt);
  }
  [[nodiscard]] bool is_chat() const { return raw() == nullptr && ids() == nullptr; }

  void check_fits_prompt() const {
    for_each_option_of<ChatOptions>([&](const auto& setting, auto /*field*/) {
      if (options_.is_given(setting.name) && !is_chat()) {
        throw SettingError(
            setting.name,
            fmt::format("{} needs the chat template, and the prompt is raw", setting.name));
      }
    });
  }

  void render(json::OrderedJson fields) {
    auto* tree = std::get_if<JsonValue>(&given_.prompt);
    fields["messages"] = tree != nullptr
                             ? json::to_tree(std::move(*tree))
                             : messages_json(std::get<std::vector<ChatMessage>>(given_.prompt));
    add_system_message(options_, fields["messages"]);
    chat::Prompt rendered = model_.renderer().render(fields, given_.cancel);
    std::ranges::move(rendered.warnings, std::back_inserter(made_.warnings));
    spans_ = std::move(rendered.spans);

    // A reasoning model would think first, and a candidate is its answer. The template shows how
    // to get there, when it writes the start of a finished answer.
    const chat::ReplyFormat& format = model_.renderer().found().format;
    if (rendered.continues || format.reasoning_open.empty()) {
      return;
    }
    fields["messages"].push_back({{"role", "assistant"}, {"content", ""}});
    fields.erase("add_generation_prompt");
    fields["continue_final_message"] = true;
    std::vector<chat::Span> answer = model_.renderer().render(fields, given_.cancel).spans;
    if (skips_reasoning(format, spans_, answer)) {
      spans_ = std::move(answer);
    }
  }

  // The tokens of the prompt and then this text. Token ids stay as they are.
  std::vector<Token> encode_with(const std::string& text) {
    const tokenizer::Pipeline& tokenizer = model_.tokenizer();
    if (raw() != nullptr) {
      return tokenizer.encode(raw()->text + text,
                              {.add_bos = true,
                               .parse_special = options_.get(&RequestOptions::parse_special),
                               .limits = limits_});
    }
    if (ids() != nullptr) {
      std::vector<Token> tokens = tokenizer.encode(text, {.starts_text = false, .limits = limits_});
      tokens.insert(tokens.begin(), ids()->begin(), ids()->end());
      return tokens;
    }
    spans_.push_back({.text = text, .is_data = true});
    std::vector<Token> tokens = encode_spans(tokenizer, spans_, limits_);
    spans_.pop_back();
    start_once(tokenizer, tokens);
    return tokens;
  }

  void add_prompt() {
    Tokenized prompt = {encode_with("")};
    if (prompt.tokens.empty()) {
      throw InputError(is_chat() ? "messages" : "prompt",
                       "the prompt is empty, and the model has no start token to continue from");
    }
    for (const Token token : prompt.tokens) {
      base::check_token(token, model_.vocabulary().size(), "prompt", "the prompt's token");
    }
    reply_room(prompt.tokens.size(), limits_.context);
    check_prompts({&prompt.tokens, 1}, 1, policy_.limits);
    const std::string text = raw() != nullptr ? raw()->text : chat::text_of(spans_);
    prompt_bytes_ = text.size();
    warn_of_lost_bytes(model_.tokenizer(), text, prompt);
    std::ranges::move(prompt.warnings, std::back_inserter(made_.warnings));
    made_.request.prompt = std::move(prompt.tokens);
  }

  void add_candidate(std::string text) {
    const std::size_t index = made_.candidates.size();
    Tokenized whole = {encode_candidate(index, text)};
    const std::vector<Token>& tokens = whole.tokens;
    const auto start = static_cast<std::size_t>(
        std::ranges::mismatch(tokens, made_.request.prompt).in1 - tokens.begin());
    if (start == tokens.size()) {
      refuse_candidate(index, "adds no token to the prompt");
    }
    if (start == 0) {
      refuse_candidate(index, "merges with the prompt's first token, which has no logprob");
    }
    count_towards_limits(prompt_bytes_ + text.size(), tokens.size(), tokens.size() - start);
    warn_of_lost_bytes(model_.tokenizer(), text, whole);
    if (!whole.warnings.empty()) {
      refuse_candidate(index, "has a byte for which the model has no token");
    }
    made_.candidates.push_back({std::move(text), std::move(whole.tokens), start});
  }

  std::vector<Token> encode_candidate(std::size_t index, const std::string& text) try {
    std::vector<Token> tokens = encode_with(text);
    limits_.check(tokens.size());
    return tokens;
  } catch (const ContextExceeded&) {
    throw ContextExceeded(candidate_field(index),
                          fmt::format("{} and the prompt have more tokens than the context of {}",
                                      candidate_field(index), limits_.context));
  }

  void count_towards_limits(std::size_t bytes, std::size_t tokens, std::size_t own_tokens) {
    const RequestLimits& limits = policy_.limits;
    const auto check = [](bool is_past, std::string_view what, std::size_t limit,
                          std::string_view unit) {
      if (is_past) {
        throw InputError("candidates", fmt::format("candidates{} have more than {} {} in all", what,
                                                   limit, unit));
      }
    };
    all_bytes_ += bytes;
    all_tokens_ += tokens;
    own_tokens_ += own_tokens;
    check(own_tokens_ > limits.reply_tokens, "", limits.reply_tokens, "tokens");
    check(all_tokens_ > limits.choice_prompt_tokens, ", each with the prompt,",
          limits.choice_prompt_tokens, "tokens");
    check(all_bytes_ / kMaxBytesPerToken > limits.choice_prompt_tokens, ", each with the prompt,",
          limits.choice_prompt_tokens * kMaxBytesPerToken, "bytes");
  }

  void finish() {
    Request& request = made_.request;
    request.cancel = given_.cancel;
    request.cache_scope = options_.get(&RequestOptions::cache_scope);
    request.cache_prompt = options_.get(&RequestOptions::cache_prompt);
    std::size_t longest = 0;
    bool starts_differ = false;
    for (const PreparedScores::Candidate& candidate : made_.candidates) {
      longest = std::max(longest, candidate.tokens.size());
      starts_differ = starts_differ || candidate.start != made_.candidates.front().start;
    }
    made_.context =
        policy_.context != 0 ? policy_.context : default_context(limits_.context, longest, 0);
    if (starts_differ) {
      made_.warnings.emplace_back(
          "only some candidates merge with the prompt's last token, so compare them by "
          "probability and not by logprob");
    }
  }

  const ModelData& model_;
  ScoreRequest given_;
  Options options_;
  const RequestPolicy& policy_;
  PromptLimits limits_;
  std::vector<chat::Span> spans_;  // The rendered messages.
  std::size_t prompt_bytes_ = 0;
  std::size_t all_bytes_ = 0;   // Of the candidates so far, each with the prompt.
  std::size_t all_tokens_ = 0;  // The same in tokens,
  std::size_t own_tokens_ = 0;  // and without the prompt.
  PreparedScores made_;
};

}  // namespace
}  // namespace engine

PreparedScores prepare_scores(const Model& model, ScoreRequest request,
                              const RequestPolicy& policy) {
  return engine::ScorePreparation(engine::ModelData::of(model), std::move(request), policy).run();
}

}  // namespace nextok
