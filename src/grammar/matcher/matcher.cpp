#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/check_settings.h"
#include "grammar/matcher/byte_matcher.h"
#include "grammar/matcher/forced_tokens.h"
#include "nextok/grammar.h"

namespace nextok {

using grammar::MatchState;

TokenIndex::TokenIndex(Vocabulary vocabulary, Encoder encoder)
    : tables_(std::make_shared<const grammar::TokenTables>(std::move(vocabulary),
                                                           std::move(encoder))) {}

const Vocabulary& TokenIndex::vocabulary() const { return tables_->vocabulary(); }

const grammar::TokenTables& tables_of(const TokenIndex& index) { return *index.tables_; }

struct Matcher::State {
  // Where the reply stands after some of its tokens.
  struct Checkpoint {
    MatchState state = {};
    grammar::Parser::Mark mark = {};
    Token last = -1;
    std::size_t counted = 0;  // The segmenter's.
    // A run of forced tokens is planned whole, since its rest might be tokenized otherwise alone.
    std::optional<std::vector<Token>> forced = {};
  };

  State(std::shared_ptr<const grammar::Program> given, TokenIndex tokens,
        std::shared_ptr<grammar::Segmenter> segmenter)
      : program(std::move(given)),
        index(std::move(tokens)),
        gbnf(program->gbnf ? program->gbnf->lexer() : nullptr),
        bytes(*program, gbnf.get(), std::move(segmenter)),
        history{{bytes.start({})}} {}

  // Runs a call within the reply's allowance. Afterwards the parser is at the last checkpoint.
  template <class Call>
  auto run(const Call& call) {
    std::unique_lock<std::mutex> lock;
    bytes.parser().values().allowance().bytes = bytes.parser().bytes();
    if (gbnf) {
      lock = std::unique_lock(gbnf->mutex());
      gbnf->states().allowance() = gbnf_allowance;
    }
    const auto settle = [&] {
      gbnf_allowance = gbnf ? gbnf->states().allowance() : gbnf_allowance;
      bytes.parser().truncate(history.back().mark);
    };
    try {
      auto result = call(history.back());
      settle();
      return result;
    } catch (const InputError& error) {
      settle();
      throw InputError(program->roots[bytes.last_root()].field, error.what());
    }
  }

  void earn() {
    bytes.parser().values().allowance().earn();
    gbnf_allowance.earn();
  }

  // Only the last checkpoints stay whole, which is more than a window of drafts goes back.
  void collect() {
    constexpr std::size_t kKept = 72;
    first_whole = std::max(first_whole, history.size() - std::min(history.size(), kKept));
    std::vector<grammar::Parser::Root> roots;
    for (std::size_t at = first_whole; at < history.size(); ++at) {
      roots.push_back({&history[at].state.parser, &history[at].mark});
    }
    bytes.parser().collect(roots);
  }

  // A loop tells how the reply starts only when it first asks.
  void begin(const ReplySoFar& reply) {
    if (history.size() == 1 && reply.tokens.empty()) {
      history[0] = {bytes.start(reply)};
    }
  }

  const std::vector<Token>& plan(Checkpoint& at) {
    const grammar::TokenTables& tables = tables_of(index);
    if (!at.forced) {
      at.forced = tables.encoder() ? grammar::forced_tokens(
                                         bytes, at.state, tables.vocabulary().text(at.last), tables)
                                   : std::vector<Token>();
      bytes.parser().truncate(at.mark);
    }
    return *at.forced;
  }

  // Returns whether the text may end.
  bool fill(std::span<std::uint32_t> words) {
    const grammar::TokenTables& tables = tables_of(index);
    std::ranges::fill(words, 0);
    return run([&](const Checkpoint& at) {
      bytes.allow_tokens(at.state, tables, words.first(tables.mask_size()));
      const bool may_end = bytes.may_end(at.state);
      grammar::allow(may_end ? tables.end_tokens() : std::span<const Token>(), words);
      return may_end;
    });
  }

  std::shared_ptr<const grammar::Program> program;
  TokenIndex index;
  std::shared_ptr<const grammar::GbnfLexer> gbnf;
  grammar::ByteMatcher bytes;
  std::vector<Checkpoint> history;  // Before each token of the reply, and after the last.
  std::size_t first_whole = 1;      // To go back before it, the reply is read again from its start.
  grammar::Mask mask;
  grammar::Allowance gbnf_allowance;  // The lexer is shared, so each reply keeps its own.
};

Matcher::Matcher(const Grammar& grammar, TokenIndex index)
    : Matcher(program_of(grammar), std::move(index), nullptr) {}

Matcher::Matcher(std::shared_ptr<const grammar::Program> program, TokenIndex index,
                 std::shared_ptr<grammar::Segmenter> segmenter)
    : Matcher(std::make_unique<State>(std::move(program), std::move(index), std::move(segmenter))) {
}

Matcher::Matcher(std::unique_ptr<State> state) : state_(std::move(state)) {}

Matcher::~Matcher() = default;

void Matcher::fill_mask(std::span<std::uint32_t> mask) {
  if (const std::size_t words = tables_of(state_->index).mask_size(); mask.size() < words) {
    throw InputError(fmt::format("the mask needs {} words, not {}", words, mask.size()));
  }
  state_->earn();  // A caller may ask for one mask any number of times.
  state_->fill(mask);
}

bool Matcher::allows(Token token) {
  const Vocabulary& vocabulary = state_->index.vocabulary();
  const std::string_view text = vocabulary.text(token);
  state_->earn();
  return state_->run([&](const State::Checkpoint& at) {
    MatchState next = at.state;
    return text.empty() ? vocabulary.kind(token) == TokenKind::end && state_->bytes.may_end(next)
                        : text.size() <= grammar::kMaxTokenBytes && state_->bytes.step(next, text);
  });
}

void Matcher::advance(Token token) {
  State& state = *state_;
  const Vocabulary& vocabulary = state.index.vocabulary();
  base::check_token(token, vocabulary.size(), "token", "the token");
  state.earn();
  state.run([&](State::Checkpoint& at) {
    const std::vector<Token>& forced = state.plan(at);
    State::Checkpoint next = {.state = at.state, .last = token, .counted = at.counted};
    const std::string_view text = vocabulary.text(token);
    if (text.empty() ? !state.bytes.may_end(at.state) : !state.bytes.step(next.state, text)) {
      throw InputError(fmt::format("the reply has token {}, which its grammar forbids", token));
    }
    state.bytes.end_token(at.state, next.state, next.counted);
    if (forced.size() > 1 && forced[0] == token) {
      next.forced.emplace(forced.begin() + 1, forced.end());
    }
    next.state.parser = state.bytes.parser().compact(at.mark, next.state.parser);
    next.mark = state.bytes.parser().mark();
    state.history.push_back(std::move(next));
    return true;
  });
  if (state.bytes.parser().should_collect()) {
    state.collect();
  }
}

void Matcher::rollback(std::size_t reply_size) {
  if (reply_size > size()) {
    throw InputError(fmt::format("a matcher with {} tokens cannot keep {}", size(), reply_size));
  }
  State& state = *state_;
  std::vector<Token> again;
  if (reply_size < state.first_whole) {
    for (std::size_t at = 1; at <= reply_size; ++at) {
      again.push_back(state.history[at].last);
    }
    reply_size = 0;
    state.first_whole = 1;
    // It may serve another reply now.
    state.bytes.parser().values().allowance() = state.gbnf_allowance = {};
  }
  state.history.resize(reply_size + 1);
  state.bytes.parser().truncate(state.history.back().mark);
  std::ranges::for_each(again, [this](Token token) { advance(token); });
}

std::size_t Matcher::size() const { return state_->history.size() - 1; }

std::unique_ptr<Matcher> Matcher::fork() const {
  return std::unique_ptr<Matcher>(new Matcher(std::make_unique<State>(*state_)));
}

bool Matcher::is_complete() {
  return state_->run([&](const State::Checkpoint& at) { return state_->bytes.may_end(at.state); });
}

std::string Matcher::forced_bytes() {
  return state_->run([&](const State::Checkpoint& at) {
    MatchState state = at.state;
    return state_->bytes.take_forced(state, grammar::kMaxForcedBytes);
  });
}

std::span<const Token> Matcher::forced_tokens() {
  return state_->run([&](State::Checkpoint& at) { return std::span(state_->plan(at)); });
}

void Matcher::restrict(const ReplySoFar& reply, AllowedTokens& allowed) {
  State& state = *state_;
  const grammar::TokenTables& tables = tables_of(state.index);
  state.begin(reply);
  state.mask.resize(tables.mask_size());
  if (state.fill(state.mask)) {
    grammar::allow(tables.textless(), state.mask);  // One may be a stop token. The loop knows.
  }
  allowed.intersect(state.mask);
}

bool Matcher::is_in_call() const {
  const std::vector<State::Checkpoint>& history = state_->history;
  return history.size() > 1 && (state_->bytes.is_in_call(history.back().state) ||
                                state_->bytes.is_in_call(history[history.size() - 2].state));
}

std::optional<Token> Matcher::forced_token(const ReplySoFar& reply) {
  state_->begin(reply);
  const std::span<const Token> tokens = forced_tokens();
  return tokens.empty() ? std::nullopt : std::optional(tokens[0]);
}

}  // namespace nextok
