#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/reply/transcript.h"
#include "nextok/decode/generation.h"
#include "nextok/engine/request.h"

namespace nextok::engine {

struct CacheScope;

// What a reply needs that a transcript cannot hold.
struct ReplySetup {
  std::size_t context = 0;
  bool is_memory_bound = false;  // `context` is all that cache_memory holds.
  std::size_t row_size = 0;
  std::function<std::shared_ptr<Drafter>(const DraftOptions&)> make_drafter;
  ConstraintMaker constraints;
  bool keep_rows = false;
  // Without this, only the steps have records, and the reply can be neither forked nor saved.
  bool keeps_records = true;
  // The reply waits for a cache after its first pick, and holds no Generation until its second.
  bool waits = false;
  // Of the transcript itself, only the choice, the picks and `ended_early` are read.
  std::shared_ptr<const ReplyStart> start;
  std::shared_ptr<CacheScope> scope;  // Shared by a prompt's choices and their drafters.
};

// A Generation whose callbacks become Steps, for another thread to hand out, and whose picks are
// kept, so that it can be built again at any of them. One thread uses it at a time.
class ReplyState {
 public:
  // Goes through the transcript's picks again, which leaves their steps to be taken. Throws
  // InputError for settings that are not valid, or a pick that they do not allow.
  ReplyState(Transcript transcript, ReplySetup setup);
  ReplyState(const ReplyState&) = delete;
  ReplyState(ReplyState&&) = delete;
  ReplyState& operator=(const ReplyState&) = delete;
  ReplyState& operator=(ReplyState&&) = delete;
  ~ReplyState() = default;

  [[nodiscard]] TranscriptView transcript() const;
  [[nodiscard]] const ReplySetup& setup() const { return setup_; }

  // The prompt and every pick.
  [[nodiscard]] std::span<const Token> tokens() const { return tokens_; }
  // What a cache holds between steps: all but the token whose row comes next.
  [[nodiscard]] std::span<const Token> consumed() const;
  [[nodiscard]] bool finished() const { return result_.has_value(); }

  // As in Generation. After one of them throws, call mend() before the next.
  std::span<const Token> draft(std::size_t limit, std::size_t sequences);
  void step(std::span<const Logits> rows);
  void mend();

  // The steps since the last call.
  std::vector<Step> take_steps() { return std::exchange(steps_, {}); }

  // Goes back to after this many picks, and gives no steps for them.
  void keep(std::size_t picks);
  void end_early();

  // Once it has finished.
  [[nodiscard]] const DecodeResult& result() const;
  // Frees what grows with the prompt and the reply. After that, it can only be destroyed.
  void release();

 private:
  void rebuild(bool gives_steps);
  [[nodiscard]] Generation& generation();
  void suspend();
  [[nodiscard]] DecodeCallbacks callbacks();
  void add_step(const TokenRecord* record);
  void conclude();
  [[nodiscard]] std::optional<LogprobReport> logprobs_of_picks() const;

  ReplySetup setup_;
  std::uint32_t choice_;
  std::vector<Picked> picks_;
  bool ended_early_;
  std::vector<Token> tokens_;
  std::optional<Generation> generation_;
  std::optional<DecodeResult> result_;
  std::vector<Step> steps_;
  Step coming_;  // Holds the row of a pick that is not confirmed yet.
  bool broken_ = false;
  bool replayed_ = false;
  bool gives_steps_ = true;
  // The work of the generations that this one has replaced.
  std::size_t drafted_ = 0;
  std::size_t accepted_ = 0;
  std::chrono::nanoseconds picking_time_ = {};
};

}  // namespace nextok::engine
