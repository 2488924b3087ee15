#pragma once

// A model with no weights, for tests of the chat layer: a template and a small vocabulary.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "chat/prompt/renderer.h"
#include "chat/reply/constraints.h"
#include "chat/reply/parser.h"
#include "nextok/decode.h"
#include "nextok/error.h"
#include "support/random.h"

namespace nextok::test {

// The field of the InputError that a call throws.
template <class Call>
std::string field_at_fault(const Call& call) {
  try {
    static_cast<void>(call());
  } catch (const InputError& error) {
    return std::string(error.field());
  }
  return "(no error)";
}

struct Parsed {
  ChatMessage message;
  bool called_tools = false;
  std::vector<std::string> warnings = {};
  std::size_t call_deltas = 0;
};

class ChatModel {
 public:
  using Tokens = std::vector<Token>;

  static constexpr Token kEnd = 0;
  static constexpr Token kFirstByte = 1;

  // One request, and what may be done with replies to it. The model must outlive it.
  struct Turn {
    [[nodiscard]] Region first_region() const {
      return reply.automaton->policy().starts_in_reasoning ? Region::reasoning : Region::visible;
    }

    [[nodiscard]] DecodeRequest request() const {
      DecodeRequest made = {.vocabulary = model->vocabulary, .region = first_region()};
      if (reply.constraints) {
        made.constraints = reply.constraints();
      }
      return made;
    }

    [[nodiscard]] std::string text(const Tokens& tokens) const {
      std::string all;
      for (const Token token : tokens) {
        all += model->vocabulary.text(token);
      }
      return all;
    }

    // The text from the first token that decoding forbids, or "(the end)". Empty if all is allowed.
    [[nodiscard]] std::string refused(Tokens tokens) const {
      PickState picks(request());
      tokens.push_back(kEnd);
      for (auto token = tokens.begin(); token != tokens.end(); ++token) {
        if (!allows(picks.mask(model->vocabulary.size()), static_cast<std::size_t>(*token))) {
          return *token == kEnd ? "(the end)"
                                : std::string(model->vocabulary.bytes(*token)) +
                                      text({token + 1, tokens.end()});
        }
        Picked picked = {.token = *token};
        picks.advance(picked);
      }
      return "";
    }

    // The tokens' texts by the region of their logprob records, as far as they are allowed.
    [[nodiscard]] std::map<std::string, std::string> text_by_region(const Tokens& tokens) const {
      std::map<std::string, std::string> texts;
      PickState picks(request());
      for (auto token = tokens.begin();
           token != tokens.end() && picks.allows_next(*token, model->vocabulary.size()); ++token) {
        Picked picked = {.token = *token};
        picks.advance(picked);
        texts[std::string(to_string(picked.region))] += model->vocabulary.text(*token);
      }
      return texts;
    }

    // Picks among the allowed tokens, and prefers long ones. Throws in a dead end.
    [[nodiscard]] Tokens random_reply(Random& random, std::size_t limit) const {
      PickState picks(request());
      std::vector<float> row(model->vocabulary.size());
      Tokens tokens;
      while (tokens.size() < limit) {
        for (Token token = 0; std::cmp_less(token, row.size()); ++token) {
          const std::string_view own = model->vocabulary.text(token);
          const float bias = own.size() == 1 ? 0.0F : 1.0F;
          row[static_cast<std::size_t>(token)] = random.bell() + bias;
        }
        const Picked picked = picks.pick(row);
        if (picked.ends) {
          break;
        }
        tokens.push_back(picked.token);
      }
      return tokens;
    }

    // Reads a reply, and puts its message together from the deltas alone.
    [[nodiscard]] Parsed read(const Tokens& tokens, bool stopped = true) const {
      TextStream stream(model->vocabulary, {.region = first_region()});
      chat::ReplyParser parser(reply.automaton, 1);
      Parsed out = {.message = {.role = "assistant"}};
      for (std::size_t index = 0; index <= tokens.size(); ++index) {
        const bool is_last = index == tokens.size();
        for (const TextPiece& piece : is_last ? stream.flush() : stream.push(tokens[index])) {
          parser.push(piece);
        }
        if (is_last) {
          parser.finish(stopped);
        }
        add(parser.take_delta(), out);
      }
      EXPECT_EQ(out.message, parser.message());
      out.called_tools = parser.called_tools();
      out.warnings = parser.warnings();
      return out;
    }

    const ChatModel* model;
    chat::Prompt prompt;
    chat::ConstraintFactory::Turn reply = {};
  };

  explicit ChatModel(const chat::RendererOptions& options)
      : renderer(options),
        vocabulary(tokens_of(options.special_tokens), {.markers = renderer.found().markers}),
        factory(vocabulary, renderer.found().format) {}

  [[nodiscard]] Turn turn(const json::OrderedJson& request) const {
    Turn made = {this, renderer.render(request)};
    chat::ReplyPolicy& policy = made.prompt.policy;
    const auto own = std::find_if(made.prompt.spans.rbegin(), made.prompt.spans.rend(),
                                  [](const chat::Span& span) { return !span.is_data; });
    policy.starts_in_reasoning = own != made.prompt.spans.rend() &&
                                 vocabulary.region_after(encode(own->text)) == Region::reasoning;
    made.reply = factory.for_turn(request, policy, made.prompt.warnings);
    return made;
  }

  [[nodiscard]] Token token(std::string_view text) const {
    return longest_at(text, text.size(), true);
  }

  // In ordinary tokens of up to so many bytes.
  [[nodiscard]] Tokens spell(std::string_view text, std::size_t longest = SIZE_MAX) const {
    return split(text, longest, false);
  }

  // With special tokens wherever the text has them.
  [[nodiscard]] Tokens encode(std::string_view text) const { return split(text, SIZE_MAX, true); }

  chat::PromptRenderer renderer;
  Vocabulary vocabulary;
  chat::ConstraintFactory factory;

 private:
  // They straddle the parts of calls.
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"}}",   "}}\n", "{}",   "{\"", "\"}",  "\",", "\": ", ">\n",  ">x",   "\n<",  "\n</", "</",
       "><",   "call", "ink>", "now", " {\"", "')",  "=\"",  "\")]", "\n\n", "a\n",  "\\n",  "\\\"",
       "null", "None", "True", "12",  "é",    "1\n", "\">",  "a\"b", "a\\",  "\t\"", "er>\n"});
  static constexpr Token kFirstSpecial = kFirstByte + 256 + kWords.size();

  static std::vector<TokenInfo> tokens_of(const chat::SpecialTokens& special) {
    std::vector<TokenInfo> tokens = {{"<end>", TokenKind::end}};
    for (int byte = 0; byte < 256; ++byte) {
      tokens.push_back({std::string(1, static_cast<char>(byte))});
    }
    for (const std::string_view word : kWords) {
      tokens.push_back({std::string(word)});
    }
    for (const std::string& text : special.all) {
      tokens.push_back({text, special.ends.contains(text) ? TokenKind::end : TokenKind::control});
    }
    return tokens;
  }

  static void add(const ChatDelta& delta, Parsed& out) {
    const auto join = [](std::string& whole, const std::string& more) {
      EXPECT_TRUE(base::is_utf8(more));
      whole += more;
    };
    join(out.message.content, delta.content);
    join(out.message.reasoning_content, delta.reasoning_content);
    for (const ToolCallDelta& call : delta.tool_calls) {
      if (!call.id.empty()) {
        out.message.tool_calls.push_back({.id = call.id, .name = call.name});
      }
      join(out.message.tool_calls.at(call.index).arguments, call.arguments);
      ++out.call_deltas;
    }
  }

  [[nodiscard]] Token longest_at(std::string_view text, std::size_t longest, bool special) const {
    Token best = kFirstByte + static_cast<unsigned char>(text[0]);
    const auto end = special ? static_cast<Token>(vocabulary.size()) : kFirstSpecial;
    for (Token token = kFirstByte + 256; token < end; ++token) {
      const std::string_view own = vocabulary.bytes(token);
      if (own.size() <= longest && own.size() > vocabulary.bytes(best).size() &&
          text.starts_with(own)) {
        best = token;
      }
    }
    return best;
  }

  [[nodiscard]] Tokens split(std::string_view text, std::size_t longest, bool special) const {
    Tokens tokens;
    while (!text.empty()) {
      // An ordinary token does not run into a special one.
      std::size_t room = std::min(longest, text.size());
      for (std::size_t at = 1; special && at < std::min<std::size_t>(room, 4); ++at) {
        room = longest_at(text.substr(at), SIZE_MAX, true) >= kFirstSpecial ? at : room;
      }
      const Token whole = longest_at(text, longest, special);
      tokens.push_back(whole >= kFirstSpecial ? whole : longest_at(text, room, false));
      text.remove_prefix(vocabulary.bytes(tokens.back()).size());
    }
    return tokens;
  }
};

}  // namespace nextok::test
