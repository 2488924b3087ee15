// llama.cpp's tokenizer, for the vocabularies that ours lacks. Its pre-tokenizers run on
// std::regex, which recurses once for each character of a match, and its search for markers is
// quadratic. So it gets a long text one window at a time, which bounds the stack, the memory and
// the time of a call.

#include <fmt/format.h>
#include <llama.h>

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "runtime/llamacpp/large_stack.h"
#include "runtime/llamacpp/llama_model.h"
#include "runtime/llamacpp/llamacpp.h"

namespace nextok::runtime::llamacpp {
namespace {

using tokenizer::Pipeline;
using tokenizer::PromptLimits;
using Tokens = std::vector<Token>;

constexpr std::size_t kWindowBytes = 8192;
// A window's last tokens may depend on what follows, so the next window encodes this much again.
constexpr std::size_t kOverlapBytes = 1024;
constexpr int kMaxRestarts = 32;

// With libstdc++, the deepest pre-tokenizer takes under 1 KiB a character.
constexpr std::size_t kStackBytes = 4096 * kWindowBytes;
constexpr std::size_t kMaxBytesOnOwnStack = 32;

Tokens tokens_of(const llama_vocab* vocab, std::string_view text) {
  Tokens tokens(text.size() + 1);
  const auto tokenize = [&] {
    return llama_tokenize(vocab, text.empty() ? "" : text.data(),
                          static_cast<std::int32_t>(text.size()), tokens.data(),
                          static_cast<std::int32_t>(tokens.size()), false, false);
  };
  try {
    std::int32_t count = tokenize();
    if (count < 0) {
      tokens.resize(static_cast<std::size_t>(-count));
      count = tokenize();
    }
    tokens.resize(static_cast<std::size_t>(count));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(fmt::format("the model's tokenizer cannot encode the text: {}", error.what()));
  }
  return tokens;
}

// A window ends after a word if one ends in its second half, so that only a very long word is cut.
std::size_t window_end(std::string_view text) {
  for (std::size_t at = kWindowBytes; at > kWindowBytes / 2; --at) {
    if (static_cast<unsigned char>(text[at - 1]) > ' ' && (text[at] == ' ' || text[at] == '\n')) {
      return at;
    }
  }
  return base::char_start(text, kWindowBytes);
}

// The offsets at which to cut a text so that none of its markers is whole: after the first
// character of each.
std::set<std::size_t> cuts_in_markers(const Pipeline& pipeline, std::string_view text,
                                      const Tokens& tokens) {
  std::set<std::string_view> markers;
  for (const Token token : tokens) {
    if (pipeline.is_marker(token)) {
      const std::string_view bytes = pipeline.bytes(token);
      markers.insert(bytes.substr(bytes.find_first_not_of(' ')));
    }
  }
  std::set<std::size_t> cuts;
  for (const std::string_view marker : markers) {
    const std::size_t first = base::next_char_start(marker, 1);
    for (std::size_t at = text.find(marker); first < marker.size() && at != std::string_view::npos;
         at = text.find(marker, at + 1)) {
      cuts.insert(at + first);
    }
  }
  return cuts;
}

class LlamaEncoder final : public tokenizer::ForeignEncoder {
 public:
  explicit LlamaEncoder(llama_model_ptr model)
      : model_(std::move(model)), vocab_(llama_model_get_vocab(model_.get())) {
    // llama.cpp has no getter for this, and its default differs from one tokenizer to the next.
    const Tokens probe = tokens_of(vocab_, "a");
    adds_space_ = !probe.empty() && bytes(probe.front()).starts_with(' ');
  }

  [[nodiscard]] const llama_vocab* vocab() const { return vocab_; }
  [[nodiscard]] bool adds_space() const { return adds_space_; }

  [[nodiscard]] std::string bytes(Token token) const override {
    const int size = -llama_token_to_piece(vocab_, token, nullptr, 0, 0, true);
    std::string piece(static_cast<std::size_t>(size), '\0');
    llama_token_to_piece(vocab_, token, piece.data(), size, 0, true);
    return piece;
  }

  void encode(const Pipeline& pipeline, std::string_view run, bool starts_text,
              const PromptLimits& limits, Tokens& out) const override {
    const auto work = [&] { encode_windows(pipeline, run, starts_text, limits, out); };
    run.size() <= kMaxBytesOnOwnStack ? work() : run_with_stack(kStackBytes, work);
  }

 private:
  void encode_windows(const Pipeline& pipeline, std::string_view text, bool starts_text,
                      const PromptLimits& limits, Tokens& out) const {
    for (; !text.empty(); starts_text = false) {
      limits.check(out.size());
      const std::string_view window =
          text.size() <= kWindowBytes ? text : text.substr(0, window_end(text));
      Tokens more = encode_plainly(pipeline, window, starts_text);
      text.remove_prefix(window.size() == text.size() ? text.size()
                                                      : drop_overlap(pipeline, window, more));
      out.insert(out.end(), more.begin(), more.end());
    }
  }

  // llama.cpp always matches user-defined tokens, so a text that has some is cut inside each.
  [[nodiscard]] Tokens encode_plainly(const Pipeline& pipeline, std::string_view text,
                                      bool starts_text) const {
    Tokens tokens = encode_piece(text, starts_text);
    std::set<std::size_t> cuts = cuts_in_markers(pipeline, text, tokens);
    if (cuts.empty()) {
      return tokens;
    }
    tokens.clear();
    cuts.insert(text.size());
    for (std::size_t done = 0; const std::size_t cut : cuts) {
      const Tokens part =
          encode_plainly(pipeline, text.substr(done, cut - done), starts_text && done == 0);
      tokens.insert(tokens.end(), part.begin(), part.end());
      done = cut;
    }
    return tokens;
  }

  // Some tokenizers put a space before a text. A later piece must not get one, so it is encoded
  // after a line break, whose tokens are then dropped.
  [[nodiscard]] Tokens encode_piece(std::string_view piece, bool starts_text) const {
    if (!starts_text && adds_space_) {
      const Tokens lead = tokens_of(vocab_, "\n");
      const Tokens all = tokens_of(vocab_, std::string("\n").append(piece));
      if (const auto [end, rest] = std::ranges::mismatch(lead, all); end == lead.end()) {
        return {rest, all.end()};
      }
    }
    return tokens_of(vocab_, piece);
  }

  // Finds a place from which the window's end encodes alone as it does in the window, removes those
  // tokens, and returns that place. If there is none, the text is cut at the window's end.
  [[nodiscard]] std::size_t drop_overlap(const Pipeline& pipeline, std::string_view window,
                                         Tokens& tokens) const {
    std::size_t overlap = 0;
    for (auto token = tokens.rbegin(); token != tokens.rend() && overlap < kOverlapBytes; ++token) {
      overlap += pipeline.bytes(*token).size();
    }
    std::size_t at = window.size() - std::clamp(overlap, kOverlapBytes, 2 * kOverlapBytes);
    for (int restart = 0; restart < kMaxRestarts; ++restart, --at) {
      at = base::char_start(window, at);
      const Tokens tail = encode_plainly(pipeline, window.substr(at), false);
      if (tail.size() <= tokens.size() && std::equal(tail.rbegin(), tail.rend(), tokens.rbegin())) {
        tokens.resize(tokens.size() - tail.size());
        return at;
      }
    }
    return window.size();
  }

  llama_model_ptr model_;
  const llama_vocab* vocab_;
  bool adds_space_ = false;
};

}  // namespace

// llama.cpp has defaults of its own for each kind of tokenizer, which the file need not repeat.
Pipeline load_tokenizer(const gguf::File& file, tokenizer::Definition definition) {
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  auto encoder = std::make_unique<const LlamaEncoder>(load_llama_model(file, params));
  const llama_vocab* vocab = encoder->vocab();
  const auto if_named = [](Token token) {
    return token >= 0 ? std::optional(token) : std::nullopt;
  };
  definition.named.bos = if_named(llama_vocab_bos(vocab));
  definition.named.eos = if_named(llama_vocab_eos(vocab));
  definition.adds_bos = definition.adds_bos || llama_vocab_get_add_bos(vocab);
  const bool is_bert = llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_WPM;
  const Token last = is_bert ? llama_vocab_sep(vocab) : llama_vocab_eos(vocab);
  definition.appended.assign(last >= 0 && (is_bert || llama_vocab_get_add_eos(vocab)) ? 1 : 0,
                             last);
  definition.space_prefix =
      encoder->adds_space() ? tokenizer::SpacePrefix::always : tokenizer::SpacePrefix::none;
  for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
    if ((llama_vocab_get_attr(vocab, token) & LLAMA_TOKEN_ATTR_LSTRIP) != 0) {
      definition.added_options[token] |= tokenizer::kStripsLeft;
    }
  }
  return Pipeline(std::move(definition), std::move(encoder));
}

}  // namespace nextok::runtime::llamacpp
