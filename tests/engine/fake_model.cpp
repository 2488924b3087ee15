#include "engine/fake_model.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "base/hash.h"
#include "engine/core.h"
#include "nextok/decode/generation.h"
#include "support/random.h"

namespace nextok::test {
namespace {

const Vocabulary& fake_vocabulary() {
  static const Vocabulary kVocabulary = [] {
    std::vector<TokenInfo> tokens = {{"<s>", TokenKind::control}, {"</s>", TokenKind::end}};
    for (const char byte : kFakeAlphabet) {
      tokens.push_back({std::string(1, byte)});
    }
    tokens.insert(tokens.end(), {{" the"}, {" there"}, {" cat"}, {"ing"}});
    return Vocabulary(tokens);
  }();
  return kVocabulary;
}

// The longest token at each point.
std::vector<Token> fake_tokenize(std::string_view text, TokenizeOptions options) {
  std::vector<Token> tokens(options.add_bos ? 1 : 0);
  while (!text.empty()) {
    Token best = 0;
    for (Token token = 2; std::cmp_less(token, fake_vocabulary().size()); ++token) {
      best = text.starts_with(fake_vocabulary().bytes(token)) ? token : best;
    }
    tokens.push_back(best);
    text.remove_prefix(fake_vocabulary().bytes(best).size());
  }
  return tokens;
}

std::vector<float> fake_row(std::span<const Token> tokens, std::uint64_t weights) {
  const auto noise = [](std::uint64_t key, std::size_t token) {
    return static_cast<float>(base::hash(std::as_bytes(std::span(&key, 1)), token) % 1000) / 1000;
  };
  const std::uint64_t all = base::hash(std::as_bytes(tokens), weights);
  std::vector<float> row(fake_vocabulary().size());
  for (std::size_t token = 0; token < row.size(); ++token) {
    row[token] = 12 * noise(static_cast<std::uint64_t>(tokens.back()), token) + noise(all, token);
  }
  return row;
}

class FakeRuntime final : public runtime::Runtime {
 public:
  FakeRuntime(FakeModel model, std::size_t sequences)
      : model_(std::move(model)), caches_(sequences), pages_(sequences) {}

  std::string_view name() const override { return "fake"; }
  std::string summary() const override { return "fake"; }
  std::string_view cache_type() const override { return "tokens"; }
  std::size_t sequences() const override { return caches_.size(); }
  std::size_t vocabulary_size() const override { return fake_vocabulary().size(); }
  std::size_t context() const override { return model_.context; }
  std::size_t length(std::size_t sequence) const override { return caches_.at(sequence).size(); }

  std::optional<runtime::Paging> paging() const override {
    return model_.is_paged ? std::optional(kFakePaging) : std::nullopt;
  }

  std::size_t add_sequence() override {
    caches_.emplace_back();
    pages_.emplace_back();
    return caches_.size() - 1;
  }

  void forward(std::span<const runtime::Feed> feeds) override {
    rows_.clear();
    try {
      if (model_.before_step) {
        model_.before_step(feeds);
      }
    } catch (...) {
      for (const runtime::Feed& feed : feeds) {
        trim(feed.sequence, can_trim() ? length(feed.sequence) : 0);
      }
      throw;
    }
    for (const runtime::Feed& feed : feeds) {
      std::vector<Token>& cache = caches_.at(feed.sequence);
      const std::size_t untouched = cache.size() / kFakePaging.tokens;
      cache.insert(cache.end(), feed.tokens.begin(), feed.tokens.end());
      write_pages(feed.sequence, untouched);
      if (feed.tokens.empty() || cache.size() > context()) {
        throw std::logic_error("a feed is empty, or outgrows the context");
      }
      for (std::size_t back = feed.logit_rows; back != 0; --back) {
        rows_.push_back(fake_row(std::span(cache).first(cache.size() + 1 - back), model_.weights));
      }
    }
    if (model_.after_step) {
      std::set<std::shared_ptr<char>> distinct;
      for (const auto& pages : pages_) {
        distinct.insert(pages.begin(), pages.end());
      }
      model_.after_step(distinct.size() * kFakePaging.bytes);
    }
  }

  std::span<const float> logits(std::size_t row) const override { return rows_.at(row); }

  // Two threads, so that the thread sanitizer sees any picks that share something.
  void for_each(std::size_t items, const std::function<void(std::size_t)>& body) override {
    const auto every_other = [&](std::size_t first) {
      for (std::size_t item = first; item < items; item += 2) {
        body(item);
      }
    };
    const std::jthread other = items > 1 ? std::jthread(every_other, 1) : std::jthread();
    every_other(0);
  }

  bool can_trim() const override { return model_.can_trim; }

  void trim(std::size_t sequence, std::size_t kept) override {
    if (kept > length(sequence) || (kept != 0 && !can_trim())) {
      throw std::logic_error("a trim that this model cannot do");
    }
    caches_[sequence].resize(kept);
    write_pages(sequence, SIZE_MAX);
  }

  void fork(std::size_t from, std::size_t to) override {
    caches_.at(to) = caches_.at(from);
    pages_[to] = pages_[from];
  }

  std::size_t cache_bytes(std::size_t sequence) const override {
    return length(sequence) * sizeof(Token);
  }

  base::ByteStream freeze(std::size_t sequence) const override {
    const auto bytes = std::as_bytes(std::span(caches_.at(sequence)));
    return base::stream_of({bytes.begin(), bytes.end()});
  }

  void load(std::size_t sequence, std::span<const std::byte> saved) override {
    if (saved.size() % sizeof(Token) != 0) {
      throw InputError("the saved state is damaged");
    }
    caches_.at(sequence).resize(saved.size() / sizeof(Token));
    std::ranges::copy(saved, std::as_writable_bytes(std::span(caches_[sequence])).begin());
    write_pages(sequence, 0);
  }

 private:
  // Gives the sequence pages of its own from `first` on, and drops those past its end.
  void write_pages(std::size_t sequence, std::size_t first) {
    auto& pages = pages_[sequence];
    pages.resize((length(sequence) + kFakePaging.tokens - 1) / kFakePaging.tokens);
    for (std::size_t index = first; index < pages.size(); ++index) {
      pages[index] = std::make_shared<char>();
    }
  }

  FakeModel model_;
  std::vector<std::vector<Token>> caches_;
  std::vector<std::vector<std::shared_ptr<char>>> pages_;
  std::vector<std::vector<float>> rows_;
};

}  // namespace

Engine fake_engine(const FakeModel& model, const EngineOptions& options) {
  engine::Parts parts = {.runtime = std::make_unique<FakeRuntime>(model, options.parallel),
                         .vocabulary = fake_vocabulary(),
                         .tokenize = fake_tokenize,
                         .fingerprint = [model] {
                           if (model.on_fingerprint) {
                             model.on_fingerprint();
                           }
                           return model.weights;
                         }};
  if (!options.draft_model.empty()) {
    parts.draft_runtime = std::make_unique<FakeRuntime>(FakeModel{.can_trim = model.can_trim,
                                                                  .context = model.context,
                                                                  .weights = 99,
                                                                  .is_paged = model.is_paged},
                                                        options.parallel);
  }
  return engine::Core::assemble(std::move(parts), options);
}

DecodeResult fake_reference(const Request& request, std::uint32_t choice) {
  DecodeRequest plain = {.prompt = request.prompt,
                         .sampling = request.sampling.value_or(SamplingSettings()),
                         .settings = request.settings,
                         .vocabulary = fake_vocabulary(),
                         .choice = choice};
  if (request.constraints) {
    plain.constraints = request.constraints();
  }
  heal(plain);
  Generation generation(plain);
  while (!generation.finished()) {
    const std::vector<float> row = fake_row(generation.picks().history().tokens(), 1);
    const Logits logits(row);
    generation.step({&logits, 1});
    generation.rewind();
  }
  return generation.finish();
}

Request fake_request(std::string_view text, std::int64_t max_tokens, std::uint64_t seed) {
  return {.prompt = fake_tokenize(text, {}),
          .sampling = SamplingSettings{.temperature = 0.5,
                                       .frequency_penalty = 0.1,
                                       .banned_tokens = {kFakeEnd},
                                       .seed = seed},
          .settings = {
              .max_tokens = max_tokens, .logprob_level = LogprobLevel::tokens, .top_logprobs = 2}};
}

std::string fake_text(std::size_t size, std::uint64_t seed) {
  Random random(seed);
  std::string text;
  while (text.size() < size) {
    text += kFakeAlphabet[random.below(26)];
    text += random.one_in(6) ? random.one_of({" the", " there", " cat", "ing"}) : "";
  }
  return text.substr(0, size);
}

}  // namespace nextok::test
