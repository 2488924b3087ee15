#include "nextok/decode/pick_state.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/check_settings.h"
#include "decode/constraints/vocabulary_masks.h"
#include "decode/loop/budget.h"
#include "decode/shared_settings.h"
#include "decode/text/text_start.h"
#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/error.h"

namespace nextok {
namespace {

using decoding::RegionState;
using decoding::VocabularyTables;

class MinTokens final : public Constraint {
 public:
  MinTokens(const DecodeRequest& request, std::span<const Token> ending_tokens)
      : count_(static_cast<std::size_t>(request.settings.min_tokens)),
        replay_bytes_(request.replay_bytes().size()),
        vocabulary_(request.vocabulary),
        ending_tokens_(ending_tokens) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    if (reply.tokens.size() <
        count_ + decoding::count_replayed(reply.tokens, replay_bytes_, vocabulary_)) {
      allowed.ban(ending_tokens_);
    }
  }

 private:
  std::size_t count_;
  std::size_t replay_bytes_;
  Vocabulary vocabulary_;
  std::span<const Token> ending_tokens_;
};

}  // namespace

struct PickState::State {
  State(const DecodeRequest& request, RowObserver observer,
        std::shared_ptr<const decoding::SharedSettings> given)
      : shared(std::move(given)),
        sampler(shared->sampler()),
        history(sampler.settings(), request.prompt),
        vocabulary(request.vocabulary),
        settings(request.settings),
        choice(request.choice),
        ending_tokens(shared->ending_tokens()),
        masks(request),
        constraints(request.constraints),
        regions{{.region = request.first_region()}},
        start(decoding::text_start_of(request)),
        on_row(std::move(observer)) {
    if (std::ranges::count(constraints, nullptr) != 0) {
      throw InputError("a constraint of the request is a null pointer");
    }
    for (const auto& constraint : constraints) {
      constraint->rollback(0);  // The request may have been decoded before.
    }
    // on_row and stop_at_likely_end both need the full mask, so they rule out a shortlist.
    if (!constraints.empty() && !on_row && !settings.stop_at_likely_end) {
      shortlist = shared->shortlist();
    }
    if (settings.min_tokens > 0) {
      constraints.push_back(std::make_shared<MinTokens>(request, ending_tokens));
    }
  }

  [[nodiscard]] ReplySoFar reply() const {
    return {.tokens = history.reply(),
            .region = regions.back().region,
            .replayed = start.replayed,
            .drops_space = start.drops_space};
  }

  // Builds `allowed` from every constraint. With `may_defer`, a constraint that would rather test
  // candidates is put in `deferred` instead.
  void restrict(std::size_t row_size, bool may_defer) {
    if (!settings.stop_token_ids.empty() && row_size != allowed.size()) {
      base::check_id("stop_token_ids", std::ranges::max(settings.stop_token_ids), row_size);
    }
    allowed.reset(row_size);
    deferred.clear();
    const ReplySoFar so_far = reply();
    masks.restrict(so_far, allowed);
    if (const std::span<const Token> tokens = forbidden_next(); !tokens.empty()) {
      allowed.ban(tokens);
    }
    const auto [forcing, token] = find_forced();
    for (const auto& constraint : constraints) {
      if (constraint.get() == forcing) {
        continue;
      }
      if (may_defer && forcing == nullptr && constraint->would_sift(so_far)) {
        deferred.push_back(constraint.get());
      } else {
        constraint->restrict(so_far, allowed);
      }
    }
    // If the forced token is forbidden, the model may still spell its text in other tokens.
    const auto id = static_cast<std::size_t>(token);
    forced.reset();
    if (forcing != nullptr && id < row_size && allows(allowed.mask(), id) &&
        !decoding::is_banned(sampler.settings(), token) &&
        !std::ranges::binary_search(ending_tokens, token)) {
      allowed.keep_only({&forced.emplace(token), 1});
    } else if (forcing != nullptr) {
      forcing->restrict(so_far, allowed);
    }
  }

  // The first constraint that forces a token, and that token.
  [[nodiscard]] std::pair<Constraint*, Token> find_forced() const {
    for (const auto& constraint : constraints) {
      if (const std::optional<Token> token = constraint->forced_token(reply())) {
        return {constraint.get(), *token};
      }
    }
    return {nullptr, 0};
  }

  void sift(std::vector<Token>& candidates) const {
    for (Constraint* constraint : deferred) {
      constraint->sift(reply(), candidates);
    }
  }

  [[nodiscard]] std::span<const Token> forbidden_next() const {
    const auto found = forbidden.find(history.reply().size());
    return found == forbidden.end() ? std::span<const Token>() : found->second;
  }

  [[nodiscard]] PickContext context() const {
    // The number that drew a forbidden token would favour that token's neighbours in the next draw.
    constexpr std::uint32_t kStreamStride = 0x9E3779B9;
    const auto retries = static_cast<std::uint32_t>(forbidden_next().size());
    return {
        .history = &history, .choice = choice + retries * kStreamStride, .mask = allowed.mask()};
  }

  // Picks a token, or takes `chosen` if it is set, and reads its logprobs from the row.
  Picked read_row(Logits logits, const PickContext& context, std::optional<Token> chosen) const {
    Picked picked = {.has_logprobs = settings.logprob_level != LogprobLevel::off};
    float best_logit = 0;
    const LogprobCapture capture = {.raw = picked.has_logprobs ? &picked.raw : nullptr,
                                    .policy = picked.has_logprobs ? &picked.policy : nullptr,
                                    .alternatives = static_cast<std::size_t>(settings.top_logprobs),
                                    .best_logit = &best_logit};
    if (chosen) {
      sampler.score(*chosen, logits, context, capture);
    }
    picked.token = chosen ? *chosen : sampler.pick(logits, context, capture);
    for (const Token end : VocabularyTables::of(vocabulary).end_tokens) {
      const auto id = static_cast<std::size_t>(end);
      if (id >= logits.size() || logits[id] != best_logit) {
        continue;
      }
      picked.end_was_best = true;
      if (settings.stop_at_likely_end && allows(context.mask, id) &&
          !decoding::is_banned(sampler.settings(), end)) {
        if (std::exchange(picked.token, end) != end && picked.has_logprobs) {
          sampler.score(end, logits, context, capture);
        }
        break;
      }
    }
    picked.ends = std::ranges::binary_search(ending_tokens, picked.token);
    if (on_row) {
      on_row(picked, logits, context.mask);
    }
    return picked;
  }

  std::shared_ptr<const decoding::SharedSettings> shared;
  Sampler sampler;
  History history;
  Vocabulary vocabulary;
  DecodeSettings settings;
  std::uint32_t choice;
  std::span<const Token> ending_tokens;
  decoding::VocabularyMasks masks;
  std::vector<std::shared_ptr<Constraint>> constraints;
  std::vector<RegionState> regions;  // Before each token of the reply, and after the last.
  decoding::TextStart start;
  RowObserver on_row;
  const decoding::Shortlist* shortlist = nullptr;
  std::vector<Constraint*> deferred;
  AllowedTokens allowed;
  std::optional<Token> forced;                          // The only one in `allowed`, if it is set.
  std::map<std::size_t, std::vector<Token>> forbidden;  // By position in the reply.
  std::chrono::nanoseconds picking_time = {};
};

PickState::PickState(const DecodeRequest& request, RowObserver on_row)
    : PickState(request, std::move(on_row), std::make_shared<decoding::SharedSettings>(request)) {
  if (!request.settings.banned_strings.empty()) {
    throw SettingError("banned_strings",
                       "banned_strings needs a loop that can go back: decode_speculative or a "
                       "Generation");
  }
}

PickState::PickState(const DecodeRequest& request, RowObserver on_row,
                     std::shared_ptr<const decoding::SharedSettings> shared)
    : state_(std::make_unique<State>(request, std::move(on_row), std::move(shared))) {}

PickState::PickState(PickState&& other) noexcept = default;
PickState& PickState::operator=(PickState&& other) noexcept = default;
PickState::~PickState() = default;

Picked PickState::pick(Logits logits) {
  const auto start = std::chrono::steady_clock::now();
  Picked picked = state_->read_row(logits, context_for(logits), std::nullopt);
  advance(picked);
  state_->picking_time += std::chrono::steady_clock::now() - start;
  return picked;
}

Picked PickState::take(Token token, Logits logits) {
  Picked picked = state_->read_row(logits, context_for(logits), token);
  advance(picked);
  return picked;
}

PickContext PickState::context(std::size_t row_size) {
  state_->restrict(row_size, false);
  return state_->context();
}

PickContext PickState::context_for(Logits logits) {
  State& state = *state_;
  state.restrict(logits.size(), state.shortlist != nullptr);
  if (state.deferred.empty()) {
    return state.context();
  }
  const auto sift = [&](std::vector<Token>& candidates) { state.sift(candidates); };
  if (const auto best = state.shortlist->find(logits, state.context(), sift)) {
    state.allowed.keep_only(*best);
  } else {
    for (Constraint* constraint : state.deferred) {
      constraint->restrict(state.reply(), state.allowed);
    }
  }
  return state.context();
}

bool PickState::allows_next(Token token, std::size_t row_size) {
  state_->restrict(row_size, true);
  const auto id = static_cast<std::size_t>(token);
  const bool is_allowed = id < row_size && allows(state_->allowed.mask(), id);
  if (!is_allowed || state_->deferred.empty()) {
    return is_allowed;
  }
  std::vector<Token> candidates = {token};
  state_->sift(candidates);
  return !candidates.empty();
}

std::optional<Token> PickState::forced_token(std::size_t row_size) {
  if (state_->find_forced().first == nullptr) {
    return std::nullopt;
  }
  state_->restrict(row_size, false);
  return state_->forced;
}

TokenMask PickState::mask(std::size_t row_size) { return context(row_size).mask; }

void PickState::advance(Picked& picked) {
  State& state = *state_;
  RegionState region = state.regions.back();
  const auto& tracker = VocabularyTables::of(state.vocabulary).regions;
  picked.region = tracker.take(region, state.vocabulary.text(picked.token),
                               state.vocabulary.is_marker(picked.token));
  picked.ends = std::ranges::binary_search(state.ending_tokens, picked.token);
  state.regions.push_back(region);
  state.history.push(picked.token);
  try {
    for (const auto& constraint : state.constraints) {
      constraint->advance(picked.token);
    }
  } catch (...) {
    rollback(checkpoint() - 1);
    throw;
  }
  picked.is_in_unmarked_call = picked.region != Region::reasoning &&
                               picked.region != Region::tool_call &&
                               std::ranges::any_of(state.constraints, &Constraint::is_in_call);
  picked.region = picked.is_in_unmarked_call ? Region::tool_call : picked.region;
}

bool PickState::mask_varies() const {
  return state_->masks.varies() || !state_->constraints.empty() || !state_->forbidden.empty();
}

void PickState::rollback(std::size_t checkpoint) {
  State& state = *state_;
  state.history.truncate(state.history.prompt_size() + checkpoint);
  state.regions.resize(checkpoint + 1);
  for (const auto& constraint : state.constraints) {
    constraint->rollback(checkpoint);
  }
  state.forbidden.erase(state.forbidden.upper_bound(checkpoint), state.forbidden.end());
}

void PickState::forbid(Token token) { state_->forbidden[checkpoint()].push_back(token); }

void PickState::forbid_nothing() { state_->forbidden.erase(checkpoint()); }

std::size_t PickState::forbidden_count() const { return state_->forbidden_next().size(); }

const Sampler& PickState::sampler() const { return state_->sampler; }

const History& PickState::history() const { return state_->history; }

const std::vector<std::string>& PickState::warnings() const { return state_->shared->warnings(); }

std::chrono::nanoseconds PickState::picking_time() const { return state_->picking_time; }

}  // namespace nextok
