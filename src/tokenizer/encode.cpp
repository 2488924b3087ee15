// Pipeline's way from a text to its tokens.

#include <algorithm>

#include "base/utf8.h"
#include "tokenizer/bpe/word_encoder.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/split/splitter.h"
#include "tokenizer/unicode.h"

namespace nextok::tokenizer {

// The state of one call of encode(). Each method passes its parts on to the next.
class Pipeline::Encoding {
 public:
  Encoding(const Pipeline& pipeline, const Options& options, std::vector<Token>& out)
      : pipeline_(&pipeline), options_(&options), out_(&out) {
    if (pipeline.table_) {
      words_.emplace(*pipeline.table_, options.limits, out);
    }
    if (pipeline.rule_) {
      splitter_.emplace(*pipeline.rule_);
    }
  }

  void add_text(std::string_view text) {
    split_at(pipeline_->raw_tokens_, text, 0,
             [this](std::string_view run, std::ptrdiff_t offset) { add_outer_run(run, offset); });
  }

 private:
  // Adds the tokens that it finds, and calls `add_run` with each run between them and its offset.
  template <class AddRun>
  void split_at(const AddedTokens& tokens, std::string_view text, std::ptrdiff_t offset,
                const AddRun& add_run) {
    const MarkerFilter filter = {options_->parse_special, options_->plain, offset};
    for (std::size_t done = 0; done < text.size();) {
      const std::optional<AddedTokens::Match> match = tokens.find(text, done, filter);
      if (const std::size_t end = match ? match->range.start : text.size(); end != done) {
        add_run(text.substr(done, end - done), offset + static_cast<std::ptrdiff_t>(done));
      }
      if (!match) {
        return;
      }
      out_->push_back(match->token);
      done = match->range.end;
      if (constexpr std::size_t kMatchesBetweenChecks = 1024;
          ++matches_ % kMatchesBetweenChecks == 0) {
        options_->limits.check(out_->size());
      }
    }
  }

  // SpacePrefix::always comes before the search for normalized tokens, and the others after it.
  void add_outer_run(std::string_view run, std::ptrdiff_t offset) {
    if (pipeline_->space_prefix_ == SpacePrefix::always && !pipeline_->foreign_ &&
        (offset != 0 || options_->starts_text)) {
      run = prefixed_.assign(1, ' ').append(run);
      --offset;
    }
    split_at(pipeline_->normalized_tokens_, run, offset,
             [this](std::string_view inner, std::ptrdiff_t at) { add_inner_run(inner, at == 0); });
  }

  void add_inner_run(std::string_view run, bool is_first) {
    const bool starts_text = !is_first || options_->starts_text;
    const SpacePrefix prefix = pipeline_->space_prefix_;
    const bool adds_space =
        (prefix == SpacePrefix::unless_space || (prefix == SpacePrefix::first && is_first)) &&
        starts_text && !run.starts_with(' ') && !run.starts_with(kMetaspace);
    if (pipeline_->foreign_) {
      pipeline_->foreign_->encode(*pipeline_, pipeline_->normalize(run), starts_text,
                                  options_->limits, *out_);
      return;
    }
    for (std::size_t done = 0; done < run.size();) {
      const std::size_t end = block_end(run, done);
      add_block(normalized_.assign([&](std::string& out) {
        out += adds_space && done == 0 ? " " : "";
        pipeline_->append_normalized(run.substr(done, end - done), out);
      }));
      done = end;
    }
  }

  // A long run is copied a block at a time, which stays in the CPU's cache. Normalizing changes
  // nothing across a cut between ASCII and a space.
  [[nodiscard]] std::size_t block_end(std::string_view run, std::size_t start) const {
    constexpr std::size_t kBlockBytes = 16384;
    std::size_t end = run.find(' ', start + kBlockBytes);
    while (end < run.size() && ((run[end - 1] & 0x80) != 0 || !pipeline_->can_cut(run, end))) {
      end = run.find(' ', end + 1);
    }
    return std::min(end, run.size());
  }

  void add_block(std::string_view text) {
    while (!text.empty()) {
      // A byte that is not UTF-8 is a word of its own.
      const std::size_t valid = base::valid_utf8_size(text);
      valid == 0 ? words_->add(text.substr(0, 1)) : add_words(text.substr(0, valid));
      text.remove_prefix(std::max<std::size_t>(valid, 1));
    }
    words_->flush();
  }

  void add_words(std::string_view text) {
    WordEncoder& words = *words_;
    if (splitter_) {
      splitter_->split(text, [&words](std::string_view word) { words.add(word); });
      return;
    }
    // SentencePiece merges a whole text. Cuts where no token could span change nothing, and make
    // most of the parts whole tokens.
    const MergeTable& table = *pipeline_->table_;
    std::size_t start = 0;
    for (std::size_t at = 1; at < text.size(); ++at) {
      if (!table.joins(text[at - 1], text[at]) && !base::is_continuation(text[at])) {
        words.add({text.data() + start, at - start});
        start = at;
      }
    }
    words.add(text.substr(start));
  }

  const Pipeline* pipeline_;
  const Options* options_;
  std::vector<Token>* out_;
  std::optional<WordEncoder> words_;
  std::optional<Splitter> splitter_;
  std::string prefixed_;
  PaddedText normalized_;
  std::size_t matches_ = 0;
};

std::vector<Token> Pipeline::encode(std::string_view text, const Options& options) const {
  // NFC shortens a text to a third at most.
  options.limits.check(text.size() / longest_token_ / (nfc_ ? 3 : 1));
  std::vector<Token> tokens;
  tokens.reserve(text.size() / 4);  // As for English.
  Encoding(*this, options, tokens).add_text(text);
  if (options.add_bos && bos_ && (tokens.empty() || tokens.front() != *bos_)) {
    tokens.insert(tokens.begin(), *bos_);
  }
  return tokens;
}

void Pipeline::append_normalized(std::string_view text, std::string& out) const {
  if (alphabet_ == Alphabet::byte_level) {
    nfc_ ? append_nfc(text, out) : void(out += text);
    return;
  }
  std::string composed;
  if (nfc_) {
    append_nfc(text, composed);
  }
  append_unescaped(nfc_ ? composed : text, out);
}

std::string Pipeline::normalize(std::string_view text) const {
  std::string normal;
  append_normalized(text, normal);
  return normal;
}

bool Pipeline::can_cut(std::string_view text, std::size_t at) const {
  if (foreign_ || at == 0 || at >= text.size() || base::is_continuation(text[at])) {
    return false;
  }
  const std::size_t start = base::char_start(text, at - 1);
  const std::string_view around = text.substr(start, base::next_char_start(text, at + 1) - start);
  if (!base::is_utf8(around)) {
    return false;
  }
  if (rule_) {
    return every_rule_splits(around, at - start);
  }
  // An added run of white space could span a cut after some.
  return !table_->joins(text[at - 1], text[at]) && strip_left(around).size() == around.size();
}

}  // namespace nextok::tokenizer
