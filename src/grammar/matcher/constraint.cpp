#include "grammar/matcher/constraint.h"

#include <algorithm>
#include <map>
#include <utility>

#include "grammar/matcher/follower.h"
#include "grammar/matcher/llama_run.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMostKnownMasks = 256;
// Where no more tokens than this have a first byte that fits, the whole mask is cheap.
constexpr std::size_t kFewTokens = 1024;

// llama.cpp judges each token that lies within one part and is cheap for it. The follower prunes
// those that have no chance, and stands in where llama.cpp cannot be asked: for a token that
// crosses the edge of a part, and where the grammar is too ambiguous.
class GrammarConstraint final : public Constraint {
 public:
  GrammarConstraint(std::shared_ptr<const Program> program, std::shared_ptr<const Lexicon> lexicon,
                    std::unique_ptr<Frame> frame)
      : program_(std::move(program)),
        lexicon_(std::move(lexicon)),
        follower_(*program_, std::move(frame)) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    const Cursor cursor = catch_up(reply);
    auto found = masks_.find(cursor);
    if (found == masks_.end()) {
      if (masks_.size() == kMostKnownMasks) {
        masks_.clear();
      }
      found = masks_.emplace(cursor, mask_at(cursor)).first;
    }
    allowed.intersect(found->second);
  }

  bool would_sift(const ReplySoFar& reply) override {
    const Cursor cursor = catch_up(reply);
    if (masks_.contains(cursor)) {
      return false;
    }
    std::size_t tokens = 0;
    for (std::size_t byte = 0; byte < 256 && tokens <= kFewTokens; ++byte) {
      if (Walk walk = {cursor}; follower_.step(walk, static_cast<char>(byte))) {
        tokens += lexicon_->starts.at(byte + 1) - lexicon_->starts.at(byte);
      }
    }
    return tokens > kFewTokens;
  }

  void sift(const ReplySoFar& reply, std::vector<Token>& candidates) override {
    const Cursor cursor = catch_up(reply);
    Verdicts verdicts;
    for (const Token token : candidates) {
      const std::string_view text = lexicon_->vocabulary.text(token);
      if (Walk walk = {cursor}; text.empty() ? follower_.may_end(cursor) : take(walk, text)) {
        sort(token, walk, verdicts);
      }
    }
    std::vector<Token> allowed = conclude(std::move(verdicts));
    std::ranges::sort(allowed);
    std::erase_if(candidates,
                  [&](Token token) { return !std::ranges::binary_search(allowed, token); });
  }

  void rollback(std::size_t reply_size) override {
    if (reply_size + 1 < places_.size() || reply_size == 0) {
      places_.resize(reply_size == 0 ? 0 : reply_size + 1);
      spelled_.resize(places_.empty() ? 0 : places_.back().spelled_end);
    }
  }

 private:
  struct Place {
    Cursor cursor;
    // The part's text so far, in `spelled_`, if llama.cpp can follow it.
    bool is_spelled = false;
    std::size_t spelled_start = 0;
    std::size_t spelled_end = 0;
  };

  struct Verdicts {
    std::vector<Token> allowed;
    std::vector<Token> for_llama;
  };

  bool take(Walk& walk, std::string_view text) {
    return std::ranges::all_of(text, [&](char byte) { return follower_.step(walk, byte); });
  }

  // Follows the tokens that have been picked since the last call.
  Cursor catch_up(const ReplySoFar& reply) {
    follower_.readings().allow(kMostWorkAPick);
    if (places_.empty()) {
      // A generation asks before its first token, so this is the region that it starts in.
      first_region_ = reply.tokens.empty() ? reply.region : first_region_;
      places_.push_back({.cursor = {.frame = follower_.frame().start(first_region_),
                                    .drops_space = reply.drops_space,
                                    .replayed = reply.replayed}});
    }
    while (places_.size() <= reply.tokens.size()) {
      places_.push_back(after(places_.back(), reply.tokens[places_.size() - 1]));
    }
    return places_.back().cursor;
  }

  Place after(Place place, Token token) {
    const std::string_view text = lexicon_->vocabulary.text(token);
    Walk walk = {place.cursor};
    if (!take(walk, text)) {
      throw InputError("the reply has token " + std::to_string(token) +
                       ", which its grammar forbids");
    }
    place.cursor = walk.cursor;
    place.spelled_start = walk.starts_part ? spelled_.size() : place.spelled_start;
    place.is_spelled = (walk.starts_part || place.is_spelled) && walk.cursor.part &&
                       walk.is_cheap() && walk.cursor.readings != Readings::kNone;
    if (place.is_spelled && walk.inside == text.size() && llama_reads(token)) {
      spelled_.push_back(token);
    } else if (place.is_spelled) {
      for (const char byte : text.substr(text.size() - walk.inside)) {
        spelled_.push_back(lexicon_->byte_tokens.at(static_cast<std::uint8_t>(byte)));
        place.is_spelled = place.is_spelled && spelled_.back() >= 0;
      }
    }
    place.spelled_end = spelled_.size();
    return place;
  }

  [[nodiscard]] bool llama_reads(Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id < lexicon_->llama_reads.size() && lexicon_->llama_reads[id];
  }

  // For a token that the follower has taken.
  void sort(Token token, const Walk& walk, Verdicts& verdicts) const {
    const bool asks = places_.back().is_spelled && llama_reads(token) && walk.is_cheap() &&
                      walk.cursor.part && !walk.starts_part && !walk.is_unsure;
    (asks ? verdicts.for_llama : verdicts.allowed).push_back(token);
  }

  std::vector<Token> conclude(Verdicts verdicts) {
    if (!verdicts.for_llama.empty()) {
      const Place& place = places_.back();
      if (!run_ || run_part_ != place.cursor.part) {
        run_.emplace(*lexicon_->llama, program_->gbnf(place.cursor.part.value()));
        run_part_ = place.cursor.part;
      }
      run_->sift(std::span(spelled_).subspan(place.spelled_start), verdicts.for_llama);
      verdicts.allowed.insert(verdicts.allowed.end(), verdicts.for_llama.begin(),
                              verdicts.for_llama.end());
    }
    return std::move(verdicts.allowed);
  }

  // Walks the tokens with one first byte. Each goes on from what it shares with the one before.
  void walk_tokens(std::span<const Lexicon::Entry> entries, std::vector<Walk>& walks,
                   Verdicts& verdicts) {
    for (const auto [token, shared] : entries) {
      if (shared >= walks.size()) {
        continue;  // It has the byte that was refused.
      }
      walks.resize(std::max<std::size_t>(shared, 1) + 1);
      const std::string_view text = lexicon_->vocabulary.bytes(token);
      for (Walk walk = walks.back();
           walks.size() <= text.size() && follower_.step(walk, text[walks.size() - 1]);) {
        walks.push_back(walk);
      }
      if (walks.size() > text.size()) {
        sort(token, walks.back(), verdicts);
      }
    }
  }

  std::vector<std::uint32_t> mask_at(const Cursor& cursor) {
    Verdicts verdicts;
    if (follower_.may_end(cursor)) {
      verdicts.allowed = lexicon_->silent;
    }
    std::vector<Walk> walks;  // After each byte of a token.
    for (std::size_t byte = 0; byte < 256; ++byte) {
      walks.assign(2, {cursor});
      const std::size_t first = lexicon_->starts.at(byte);
      const std::size_t count = lexicon_->starts.at(byte + 1) - first;
      if (count != 0 && follower_.step(walks[1], static_cast<char>(byte))) {
        walk_tokens(std::span(lexicon_->sorted).subspan(first, count), walks, verdicts);
      }
    }
    std::vector<std::uint32_t> mask(mask_words(lexicon_->vocabulary.size()));
    for (const Token token : conclude(std::move(verdicts))) {
      const auto id = static_cast<std::size_t>(token);
      mask[id / 32] |= 1U << (id % 32);
    }
    return mask;
  }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<const Lexicon> lexicon_;
  Follower follower_;
  Region first_region_ = Region::visible;
  std::vector<Place> places_;  // Before each token that has been followed, and after the last.
  std::vector<Token> spelled_;
  std::optional<LlamaRun> run_;
  std::optional<std::uint32_t> run_part_;
  std::map<Cursor, std::vector<std::uint32_t>> masks_;
};

}  // namespace

std::shared_ptr<Constraint> make_constraint(std::shared_ptr<const Program> program,
                                            std::shared_ptr<const Lexicon> lexicon,
                                            std::unique_ptr<Frame> frame) {
  return std::make_shared<GrammarConstraint>(std::move(program), std::move(lexicon),
                                             std::move(frame));
}

}  // namespace nextok::grammar
