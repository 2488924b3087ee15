#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/reply/transcript.h"
#include "nextok/decode/generation.h"
#include "nextok/engine/request.h"

namespace nextok::engine {

struct CacheScope;

// What a reply needs from the engine and the request, besides its picks.
struct ReplySetup {
  std::size_t context = 0;
  bool is_memory_bound = false;  // `context` is cache_memory's limit, and not the model's.
  std::size_t row_size = 0;
  std::function<std::shared_ptr<Drafter>(const DraftOptions&)> make_drafter;
  ConstraintMaker constraints;
  bool keep_rows = false;
  // Gets the reply's earlier tokens and the row of each pick, on the scheduler's thread.
  std::function<void(std::span<const Token> before, Token picked, Logits logits)> on_row;
  // Whether each token's logprobs are stored. Without them the reply cannot be forked or saved.
  bool keeps_records = true;
  // A whole batch of its request's replies is ahead of it, so it may wait long after its first
  // pick. To save memory, it has no Generation until its second.
  bool is_queued = false;
  std::shared_ptr<const ReplyStart> start;
  std::shared_ptr<CacheScope> scope;  // Shared by a prompt's choices and their drafters.
};

// One reply as it is decoded. It wraps a Generation, and turns its callbacks into Steps for another
// thread to hand out. It keeps every pick, so that the Generation can be rebuilt at any length: for
// a trim, a fork or a snapshot, or after an error. One thread uses it at a time.
class ReplyState {
 public:
  // Replays the transcript's picks, whose steps take_steps() then gives. Besides those it reads
  // only the choice and `ended_early`: the rest comes from `setup.start`. Throws InputError for
  // settings that are not valid, or a pick that they do not allow.
  ReplyState(Transcript transcript, ReplySetup setup);
  ReplyState(const ReplyState&) = delete;
  ReplyState& operator=(const ReplyState&) = delete;

  [[nodiscard]] TranscriptView transcript() const;
  [[nodiscard]] const ReplySetup& setup() const { return setup_; }

  // The prompt and every pick, with those that are held.
  [[nodiscard]] std::span<const Token> tokens() const { return tokens_; }
  // What its KV cache holds between steps: all but the last token, which the next step evaluates.
  [[nodiscard]] std::span<const Token> computed_tokens() const;
  // Whether banned_strings may take tokens back, and how many it may take now. Those have no Step
  // yet, and are not in the transcript.
  [[nodiscard]] bool may_rewind() const {
    return !setup_.start->request.settings.banned_strings.empty();
  }
  [[nodiscard]] std::size_t held_tokens() const;
  [[nodiscard]] bool finished() const { return result_.has_value(); }

  // As in Generation. After one of them throws, call recover() before the next.
  std::span<const Token> draft(std::size_t limit, std::size_t sequences);
  void step(std::span<const Logits> rows);
  void recover();

  // Whether step() would run nothing that is promised the scheduler's thread.
  [[nodiscard]] bool steps_on_any_thread() const {
    return generation_ && !setup_.on_row && constraints_run_anywhere_;
  }

  // The steps since the last call.
  std::vector<Step> take_steps() { return std::exchange(steps_, {}); }

  // Keeps this many picks, and discards the steps that have not been taken.
  void truncate(std::size_t picks);
  // The reply goes on as it would have, since the same tokens are picked again.
  void drop_held();
  void end_early();

  // Once it has finished.
  [[nodiscard]] const DecodeResult& result() const;
  // Frees what grows with the prompt and the reply. After that, it can only be destroyed.
  void release();

 private:
  void rebuild(bool emits_steps);
  [[nodiscard]] Generation& generation();
  void free_idle_generation();
  [[nodiscard]] DecodeCallbacks callbacks();
  void read_row(const Picked& picked, Logits logits, TokenMask mask);
  void add_step(const TokenRecord* record);
  void set_result();
  [[nodiscard]] std::optional<LogprobReport> logprobs_of_picks() const;

  ReplySetup setup_;
  std::uint32_t choice_;
  std::vector<Picked> picks_;
  bool ended_early_;
  std::vector<Token> tokens_;
  std::optional<Generation> generation_;
  std::optional<DecodeResult> result_;
  std::vector<Step> steps_;
  // With keep_rows, the logits of each pick until add_step() is called, by its place in the reply.
  std::map<std::size_t, Step> rows_;
  bool needs_rebuild_ = false;  // Set during a call, so that it stays set if the call throws.
  bool replayed_ = false;       // Then generation_ lacks the true logprobs of the early picks.
  bool emits_steps_ = true;
  bool constraints_run_anywhere_ = true;
  // The work of the generations that this one has replaced.
  std::size_t drafted_ = 0;
  std::size_t accepted_ = 0;
  std::chrono::nanoseconds picking_time_ = {};
};

}  // namespace nextok::engine
