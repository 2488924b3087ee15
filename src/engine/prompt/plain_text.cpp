#include "engine/prompt/plain_text.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "chat/prompt/chat_template.h"

namespace nextok::engine {
namespace {

using model::PromptLimits;
using model::Tokenizer;
using Tokens = std::vector<Token>;
using Cuts = std::set<std::size_t, std::greater<>>;  // Offsets in a text, in descending order.

// A marker is a special token, such as <|im_start|>. Some vocabularies define runs of white space
// as added tokens, but those are ordinary text.
bool is_marker(const Tokenizer& tokenizer, Token token) {
  const model::TokenKind kind = tokenizer.kind(token);
  return (kind == model::TokenKind::control || kind == model::TokenKind::user_defined ||
          kind == model::TokenKind::unknown) &&
         tokenizer.bytes(token).find_first_not_of(" \t\r\n") != std::string_view::npos;
}

// Where to split the text so that no marker is whole: after the first character of each.
Cuts cuts_in_markers(const Tokenizer& tokenizer, std::string_view text, const Tokens& tokens) {
  std::set<std::string_view> markers;
  for (const Token token : tokens) {
    if (is_marker(tokenizer, token)) {
      const std::string_view bytes = tokenizer.bytes(token);
      markers.insert(bytes.substr(bytes.find_first_not_of(' ')));
    }
  }
  Cuts cuts;
  for (const std::string_view marker : markers) {
    std::size_t first = 1;
    while (first < marker.size() && base::unfinished_bytes(marker.substr(0, first)) != 0) {
      ++first;
    }
    for (std::size_t at = text.find(marker); first < marker.size() && at != std::string_view::npos;
         at = text.find(marker, at + 1)) {
      cuts.insert(at + first);
    }
  }
  return cuts;
}

Tokens only_markers(const Tokenizer& tokenizer, Tokens tokens) {
  std::erase_if(tokens, [&](Token token) { return !is_marker(tokenizer, token); });
  return tokens;
}

struct PlacedMarker {
  Token token = 0;
  std::size_t offset = 0;  // In the joined text.
};

std::vector<PlacedMarker> markers_in(const Tokenizer& tokenizer, std::string_view text,
                                     const PromptLimits& limits) {
  std::vector<PlacedMarker> markers;
  std::size_t from = 0;
  for (const Token token :
       only_markers(tokenizer, tokenizer.encode(text, {.parse_special = true, .limits = limits}))) {
    const std::string_view bytes = tokenizer.bytes(token);
    if (const std::size_t at = text.find(bytes, from); at != std::string_view::npos) {
      markers.push_back({.token = token, .offset = at});
      from = at + bytes.size();
    }
  }
  return markers;
}

std::vector<PlacedMarker> template_markers(const Tokenizer& tokenizer,
                                           std::span<const chat::Span> spans,
                                           const PromptLimits& limits) {
  // A template writes the same few texts around every message, and each call of the tokenizer
  // compiles its patterns anew.
  std::map<std::string_view, std::vector<PlacedMarker>> known;
  std::vector<PlacedMarker> markers;
  std::size_t start = 0;
  for (const chat::Span& span : spans) {
    if (!span.is_data) {
      const auto [found, is_new] = known.try_emplace(span.text);
      if (is_new) {
        found->second = markers_in(tokenizer, span.text, limits);
      }
      for (const auto& [token, offset] : found->second) {
        markers.push_back({.token = token, .offset = start + offset});
      }
    }
    start += span.text.size();
  }
  return markers;
}

// Some markers, such as those of Phi-3, swallow the white space on their left or right.
struct StripSides {
  bool left = false;
  bool right = false;
};

StripSides strip_sides(const Tokenizer& tokenizer, const std::string& marker) {
  const auto is_one_token = [&](const std::string& text) {
    return tokenizer.encode(text, {.parse_special = true}).size() == 1;
  };
  return {.left = is_one_token("\n" + marker), .right = is_one_token(marker + "\n")};
}

Tokens encode_between_markers(const Tokenizer& tokenizer, std::string_view text,
                              std::span<const PlacedMarker> markers, const PromptLimits& limits) {
  Tokens tokens;
  const auto add = [&](std::string_view run) {
    limits.check(tokens.size());
    const Tokens encoded = encode_plain_text(tokenizer, run, true, nullptr, limits);
    tokens.insert(tokens.end(), encoded.begin(), encoded.end());
  };
  std::map<Token, StripSides> strips;
  std::size_t done = 0;
  for (const auto& [token, offset] : markers) {
    const std::string marker(tokenizer.bytes(token));
    std::string_view run = text.substr(done, offset - std::min(done, offset));
    if (!strips.contains(token)) {
      strips[token] = strip_sides(tokenizer, marker);
    }
    if (strips[token].left) {
      run = run.substr(0, run.find_last_not_of(" \t\r\n") + 1);
    }
    add(run);
    tokens.push_back(token);
    done = offset + marker.size();
    if (strips[token].right) {
      done = std::min(text.size(), text.find_first_not_of(" \t\r\n", done));
    }
  }
  add(text.substr(done));
  return tokens;
}

}  // namespace

// llama.cpp always matches user-defined tokens, so the text is split inside each marker.
Tokens encode_plain_text(const Tokenizer& tokenizer, std::string_view text, bool starts_text,
                         EncodeCache* cache, const PromptLimits& limits) {
  const std::string normal = tokenizer.normalize(text);  // This may create a marker.
  const auto encode = [&](std::string_view piece) {
    const bool is_first = starts_text && piece.data() == normal.data();
    return is_first && cache != nullptr && piece == normal
               ? cache->encode(piece, limits).tokens
               : tokenizer.encode(piece, {.starts_text = is_first, .limits = limits});
  };
  Tokens encoded;
  std::vector<std::string_view> pieces = {normal};  // A stack.
  while (!pieces.empty()) {
    limits.check(encoded.size());
    std::string_view piece = pieces.back();
    pieces.pop_back();
    const Tokens tokens = encode(piece);
    const Cuts cuts = cuts_in_markers(tokenizer, piece, tokens);
    if (cuts.empty()) {
      encoded.insert(encoded.end(), tokens.begin(), tokens.end());
      continue;
    }
    for (const std::size_t cut : cuts) {
      pieces.push_back(piece.substr(cut));
      piece = piece.substr(0, cut);
    }
    pieces.push_back(piece);
  }
  return encoded;
}

Tokens encode_spans(const Tokenizer& tokenizer, std::span<const chat::Span> spans,
                    const PromptLimits& limits) {
  const std::string text = chat::text_of(spans);
  Tokens whole = tokenizer.encode(text, {.parse_special = true, .limits = limits});
  const std::vector<PlacedMarker> from_template = template_markers(tokenizer, spans, limits);
  const bool data_has_no_marker =
      std::ranges::equal(from_template, only_markers(tokenizer, whole), {}, &PlacedMarker::token);
  return data_has_no_marker ? std::move(whole)
                            : encode_between_markers(tokenizer, text, from_template, limits);
}

}  // namespace nextok::engine
