#include "tokenizer/roles.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace nextok::tokenizer {
namespace {

// These end a text, a turn or a call, or part the files in the prompt of a model for code.
constexpr auto kEnds = std::to_array<std::string_view>({"<|endoftext|>",
                                                        "<|end_of_text|>",
                                                        "<｜end▁of▁sentence｜>",
                                                        "<|im_end|>",
                                                        "<|eot_id|>",
                                                        "<|eom_id|>",
                                                        "<|eot|>",
                                                        "<|end|>",
                                                        "<end_of_turn>",
                                                        "<end_of_utterance>",
                                                        "<turn|>",
                                                        "_<EOT>",
                                                        "<|return|>",
                                                        "<|call|>",
                                                        "<|calls|>",
                                                        "<|flush|>",
                                                        "<|tool_response>",
                                                        "<|fim_pad|>",
                                                        "<fim-pad>",
                                                        "<fim_pad>",
                                                        "<|fim_repo|>",
                                                        "<fim-repo>",
                                                        "<|repo_name|>",
                                                        "<reponame>",
                                                        "<|file_sep|>"});

// These end a reply in some models and are ordinary text in others: </s> is also an HTML tag.
constexpr auto kDoubtfulEnds = std::to_array<std::string_view>(
    {"</s>", "<eos>", "<EOT>", "[EOT]", "[EOS]", "<PAD>", "[PAD]", "<REPO>"});

// The markers before the prefix, the suffix and the middle.
constexpr auto kInfillMarkers = std::to_array<std::array<std::string_view, 3>>({
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
    {"<fim-prefix>", "<fim-suffix>", "<fim-middle>"},
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},
    {"<PRE>", "<SUF>", "<MID>"},
    {"▁<PRE>", "▁<SUF>", "▁<MID>"},
    {"<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"},
    {"<|prefix|>", "<|suffix|>", "<|middle|>"},
});

// gpt-oss writes these within a reply, so they must be pickable.
constexpr auto kChannelMarkers =
    std::to_array<std::string_view>({"<|channel|>", "<|message|>", "<|start|>", "<|constrain|>"});

// The text before and after a placeholder's number.
constexpr auto kPlaceholders = std::to_array<std::pair<std::string_view, char>>(
    {{"<unused", '>'}, {"<dummy", '>'}, {"[PAD", ']'}});

// Whether a token only holds a place in the vocabulary, as <unused32> does, whatever its type.
bool is_placeholder(std::string_view spelling) {
  return std::ranges::any_of(kPlaceholders, [&](const auto& form) {
    const auto& [start, end] = form;
    return spelling.starts_with(start) && spelling.ends_with(end) &&
           spelling.size() > start.size() + 1 &&
           spelling.find_first_not_of("0123456789", start.size()) == spelling.size() - 1;
  });
}

class Roles {
 public:
  explicit Roles(Definition& definition) : definition_(&definition) {
    for (Token token = 0; std::cmp_less(token, definition.spellings.size()); ++token) {
      const std::string_view spelling = definition.spellings[static_cast<std::size_t>(token)];
      if (!spelling.ends_with('>') && !spelling.ends_with(']')) {
        continue;
      }
      if (!is_placeholder(spelling)) {
        bracketed_.emplace(spelling, token);
      } else if (!is_in_use(token, spelling)) {  // A fine-tuned model may have given it a meaning.
        definition.suppressed.push_back(token);
      }
    }
  }

  void assign_ends() {
    // Where a reply has several channels, <|end|> ends only one of them.
    const bool has_channels =
        (find("<|return|>") || find("<|flush|>")) && (find("<|call|>") || find("<|calls|>"));
    for (const std::string_view spelling : kEnds) {
      if (has_channels && spelling == "<|end|>") {
        set_type(find(spelling), TokenType::user_defined);
      } else {
        add_end(find(spelling));
      }
    }
    for (const std::string_view spelling : kDoubtfulEnds) {
      const std::optional<Token> token = find(spelling);
      if (token && (type_of(*token) == TokenType::control || is_in_use(*token, spelling))) {
        add_end(token);
      }
    }
    for (const std::string_view spelling : kChannelMarkers) {
      set_type(find(spelling), TokenType::user_defined);
    }
  }

  void assign_infill() {
    NamedTokens& named = definition_->named;
    const std::array roles = {&named.infill_prefix, &named.infill_suffix, &named.infill_middle};
    for (const auto& spellings : kInfillMarkers) {
      for (std::size_t part = 0; part < roles.size(); ++part) {
        *roles[part] = *roles[part] ? *roles[part] : find(spellings[part]);
      }
    }
    const bool has_all = named.infill_prefix && named.infill_suffix && named.infill_middle;
    for (std::optional<Token>* role : roles) {
      *role = has_all ? *role : std::nullopt;
      set_type(*role, TokenType::control);
    }
    for (const std::string_view spelling : {"<|file_sep|>", "<file_sep>", "<|file_separator|>"}) {
      named.infill_file = named.infill_file ? named.infill_file : find(spelling);
    }
    named.infill_file = has_all ? named.infill_file : std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<Token> find(std::string_view spelling) const {
    const auto found = bracketed_.find(spelling);
    return found == bracketed_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] bool is_in_use(Token token, std::string_view spelling) const {
    const NamedTokens& named = definition_->named;
    return std::ranges::count(std::array{named.bos, named.eos}, token) != 0 ||
           std::ranges::count(definition_->end_tokens, token) != 0 ||
           definition_->chat_templates.find(spelling) != std::string::npos;
  }

  [[nodiscard]] TokenType type_of(Token token) const {
    return definition_->types[static_cast<std::size_t>(token)];
  }

  void set_type(std::optional<Token> token, TokenType type) {
    if (token) {
      definition_->types[static_cast<std::size_t>(*token)] = type;
    }
  }

  void add_end(std::optional<Token> token) {
    set_type(token, TokenType::control);
    if (token) {
      definition_->end_tokens.push_back(*token);
    }
  }

  Definition* definition_;
  std::map<std::string_view, Token> bracketed_;  // The tokens that could be one of the above.
};

}  // namespace

void assign_roles(Definition& definition) {
  Roles roles(definition);
  roles.assign_ends();
  roles.assign_infill();
  if (definition.named.eos) {
    definition.end_tokens.push_back(*definition.named.eos);
  }
}

}  // namespace nextok::tokenizer
