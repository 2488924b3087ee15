#include "model/vocabulary.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/import/keys.h"

namespace nextok::model {
namespace {

using MarkerPair = std::pair<std::string_view, std::string_view>;

constexpr auto kReasoningMarkers = std::to_array<MarkerPair>({
    {"<think>", "</think>"},
    {"[THINK]", "[/THINK]"},
    {"<seed:think>", "</seed:think>"},
    {"<|START_THINKING|>", "<|END_THINKING|>"},
});

constexpr auto kToolCallMarkers = std::to_array<MarkerPair>({
    {"<tool_call>", "</tool_call>"},
    {"<|tool_call|>", "<|/tool_call|>"},
    {"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"},
    {"<|START_ACTION|>", "<|END_ACTION|>"},
    {"<|python_tag|>", ""},
    {"[TOOL_CALLS]", ""},
});

// Control tokens that stand inside those regions, or that frame a model's channels.
constexpr auto kInnerMarkers = std::to_array<std::string_view>(
    {"<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>", "[ARGS]", "[CALL_ID]",
     "<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|start|>", "<|channel|>", "<|constrain|>",
     "<|message|>", "<|end|>"});

bool is_added(TokenKind kind) {
  return kind == TokenKind::control || kind == TokenKind::user_defined;
}

// The template decides, since a fine-tuned model may keep tokens that it no longer uses.
MarkerPair first_known(std::span<const MarkerPair> pairs, const std::set<std::string_view>& added,
                       std::string_view chat_template) {
  const auto is_used = [&](std::string_view marker) {
    return !marker.empty() && chat_template.find(marker) != std::string_view::npos;
  };
  auto found = std::ranges::find_if(
      pairs, [&](const MarkerPair& pair) { return is_used(pair.first) || is_used(pair.second); });
  if (found == pairs.end()) {
    found = std::ranges::find_if(
        pairs, [&](const MarkerPair& pair) { return added.contains(pair.first); });
  }
  return found == pairs.end() ? MarkerPair() : *found;
}

nextok::TokenKind decoding_kind(const Tokenizer& tokenizer, Token token) {
  if (tokenizer.is_suppressed(token)) {
    return nextok::TokenKind::unused;
  }
  if (tokenizer.ends_generation(token)) {
    return nextok::TokenKind::end;
  }
  switch (tokenizer.kind(token)) {
    case TokenKind::control:
      return std::ranges::count(kInnerMarkers, tokenizer.bytes(token)) != 0
                 ? nextok::TokenKind::text
                 : nextok::TokenKind::control;
    case TokenKind::unknown:
    case TokenKind::unused:
      return nextok::TokenKind::unused;
    default:
      return nextok::TokenKind::text;
  }
}

}  // namespace

RegionMarkers markers_of(const Tokenizer& tokenizer, std::string_view chat_template) {
  std::set<std::string_view> added;
  for (Token token = 0; std::cmp_less(token, tokenizer.size()); ++token) {
    if (is_added(tokenizer.kind(token))) {
      added.insert(tokenizer.bytes(token));
    }
  }
  const MarkerPair reasoning = first_known(kReasoningMarkers, added, chat_template);
  const MarkerPair tool_call = first_known(kToolCallMarkers, added, chat_template);
  return {.reasoning_open = std::string(reasoning.first),
          .reasoning_close = std::string(reasoning.second),
          .tool_call_open = std::string(tool_call.first),
          .tool_call_close = std::string(tool_call.second)};
}

std::map<std::string, std::string> template_tokens_of(const GgufFile& file,
                                                      const Tokenizer& tokenizer) {
  std::map<std::string, std::string> spellings;
  if (const auto listed = file.strings(kTemplateTokensKey)) {
    for (std::size_t at = 0; at + 1 < listed->size(); at += 2) {
      if (const std::string& spelling = (*listed)[at + 1]; !spelling.empty()) {
        spellings[(*listed)[at]] = spelling;
      }
    }
    return spellings;
  }
  const NamedTokens& named = tokenizer.named();
  for (const auto& [name, token] :
       {std::pair("bos_token", named.bos), std::pair("eos_token", named.eos),
        std::pair("pad_token", named.pad), std::pair("unk_token", named.unk),
        std::pair("sep_token", named.sep), std::pair("mask_token", named.mask)}) {
    if (token) {
      spellings[name] = tokenizer.bytes(*token);
    }
  }
  return spellings;
}

Vocabulary vocabulary_of(const Tokenizer& tokenizer, const RegionMarkers& markers) {
  std::vector<TokenInfo> tokens;
  tokens.reserve(tokenizer.size());
  for (Token token = 0; std::cmp_less(token, tokenizer.size()); ++token) {
    tokens.push_back(
        {.bytes = std::string(tokenizer.bytes(token)), .kind = decoding_kind(tokenizer, token)});
  }
  return Vocabulary(tokens,
                    {.markers = markers, .adds_space_prefix = tokenizer.drops_leading_space()});
}

}  // namespace nextok::model
