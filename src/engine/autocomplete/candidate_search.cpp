#include "engine/autocomplete/candidate_search.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "decode/loop/budget.h"
#include "engine/autocomplete/branches.h"
#include "engine/autocomplete/suggestion.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Candidates part within this many tokens of new text. Few words have more.
constexpr std::size_t kBranchingTokens = 3;
// Extra branches to try, since some end at once, or come to another's first word.
constexpr std::size_t kSpareBranches = 4;

// Passes each pick's row from the scheduler's thread, where it is valid, to the caller's.
class RowQueue {
 public:
  struct Row {
    NextTokens next;
    std::vector<float> logits;  // Only if a branch may start here.
  };

  RowQueue(const DecodeRequest& request, bool may_branch)
      : vocabulary_(request.vocabulary), typed_(request.replay_bytes()), may_branch_(may_branch) {}

  [[nodiscard]] bool may_branch_after(std::span<const Token> before) const {
    const std::size_t replayed = decoding::count_replayed(before, typed_.size(), vocabulary_);
    return may_branch_ && before.size() < replayed + kBranchingTokens;
  }

  // A pick that banned_strings takes back is replaced by the next one at its position.
  void put(std::span<const Token> before, Token picked, Logits logits) {
    Row row = {.next = read(before, picked, logits)};
    if (may_branch_after(before)) {
      row.logits = widen(logits);
    }
    const std::scoped_lock lock(mutex_);
    rows_.insert_or_assign(before.size(), std::move(row));
  }

  // The row of the next step.
  Row take() {
    const std::scoped_lock lock(mutex_);
    return std::move(rows_.extract(taken_++).mapped());
  }

 private:
  [[nodiscard]] NextTokens read(std::span<const Token> before, Token picked, Logits logits) const {
    std::string_view rest = typed_;
    for (auto token = before.begin(); token != before.end() && !rest.empty(); ++token) {
      rest.remove_prefix(std::min(rest.size(), vocabulary_.text(*token).size()));
    }
    return {vocabulary_, logits, picked, rest};
  }

  Vocabulary vocabulary_;
  std::string typed_;
  bool may_branch_;
  std::mutex mutex_;
  std::map<std::size_t, Row> rows_;  // By position in the reply.
  std::size_t taken_ = 0;
};

// A candidate that is being decoded.
struct Attempt {
  [[nodiscard]] bool goes_on() const {
    // With max_tokens 0, a job is done with no step.
    return !is_stopped && !suggestion.has_ended() && !(job->done && job->ready.empty());
  }

  std::shared_ptr<RowQueue> rows;
  Suggestion suggestion;
  std::unique_ptr<Job> job = {};
  bool is_stopped = false;  // By the caller.
};

class CandidateSearch {
 public:
  CandidateSearch(Core& core, const Request& request, const CompleteOptions& options,
                  const StepCallback& on_step)
      : core_(&core),
        options_(&options),
        on_step_(&on_step),
        transcript_(core.transcript_of(request)),
        setup_(core.setup_of(transcript_, nullptr)) {
    attempts_.push_back(new_attempt(options.candidates > 1));
    start_job(attempts_.front(), {});
    attempts_.front().job->set_cancel_and_scope(request);
  }

  CandidateSearch(const CandidateSearch&) = delete;
  CandidateSearch& operator=(const CandidateSearch&) = delete;

  ~CandidateSearch() {
    // With cache_prompt false, the scheduler frees the slots once nothing refers to their scope.
    attempts_.clear();
    setup_ = {};
    core_->scheduler.wake();
  }

  std::vector<Candidate> run() {
    if (options_->candidates > 1) {
      step_until([this] { return !needs_point(); });
      add_branches();
    }
    // The scheduler would be a whole pass ahead by the time that a doubtful word is found.
    if (options_->min_confidence > 0) {
      step_until([] { return false; });
    } else {
      stream();
    }
    std::vector<Candidate> candidates;
    for (Attempt& attempt : attempts_) {
      // A branch's first tokens were picked in the main reply's steps.
      attempt.job->last_pick =
          std::max(attempt.job->last_pick, branched_at_.value_or(Job::Clock::time_point()));
      attempt.job->first_pick = attempts_.front().job->first_pick;
      Reply reply = finish_reply(*attempt.job);
      if (!candidates.empty()) {  // The main reply did the prefill for all.
        reply.cached_tokens = candidates.front().reply.cached_tokens;
        reply.prefill_time = candidates.front().reply.prefill_time;
      }
      candidates.push_back(attempt.suggestion.finish(std::move(reply)));
    }
    return candidates;
  }

 private:
  [[nodiscard]] Attempt new_attempt(bool may_branch) const {
    return {.rows = std::make_shared<RowQueue>(transcript_.request, may_branch),
            .suggestion = {transcript_.request, *options_, start_}};
  }

  void start_job(Attempt& attempt, Transcript transcript) const {
    ReplySetup setup = setup_;
    setup.on_row = std::bind_front(&RowQueue::put, attempt.rows);
    attempt.job = std::make_unique<Job>(std::move(transcript), std::move(setup), new_owner());
    attempt.job->cancel = options_->cancel;
  }

  [[nodiscard]] std::vector<Job*> running_jobs() const {
    std::vector<Job*> jobs;
    for (const Attempt& attempt : attempts_) {
      if (attempt.goes_on()) {
        jobs.push_back(attempt.job.get());
      }
    }
    return jobs;
  }

  // Decodes all that go on as one batch, and lets the scheduler take only one step at a time.
  void step_until(const std::function<bool()>& is_done) {
    for (std::vector<Job*> jobs; !is_done() && !(jobs = running_jobs()).empty();) {
      Submission(core_->scheduler, jobs, 1).wait();
      for (Attempt& attempt : attempts_) {
        for (auto& ready = attempt.job->ready; !ready.empty() && attempt.goes_on() && !is_done();
             ready.pop_front()) {
          take(attempt, std::move(ready.front()));
        }
      }
    }
  }

  // Decodes them to their ends, with the scheduler free to run ahead.
  void stream() {
    const std::vector<Job*> jobs = running_jobs();
    if (jobs.empty()) {
      return;
    }
    stream_steps(core_->scheduler, jobs, [&](std::size_t index, const Step& step) {
      Attempt& attempt =
          *std::ranges::find(attempts_, jobs[index], [](Attempt& each) { return each.job.get(); });
      take(attempt, step);
      return !attempt.is_stopped && !attempt.suggestion.has_ended();
    });
  }

  // Whether a branch may start at the main reply's next step.
  [[nodiscard]] bool needs_point() const {
    const Attempt& main = attempts_.front();
    const std::span<const Token> reply =
        main.job->reply.tokens().subspan(main.job->prompt().size());
    return !main.suggestion.has_first_word() &&
           main.rows->may_branch_after(reply.first(points_.size()));
  }

  void take(Attempt& attempt, Step step) {
    RowQueue::Row row = attempt.rows->take();
    if (!row.logits.empty() && !branched_at_) {
      const Picked& picked = attempt.job->reply.transcript().picks[points_.size()];
      points_.push_back({picked, std::move(row.logits), row.next});
    }
    attempt.suggestion.take(step, std::move(row.next));
    if (&attempt == &attempts_.front() && *on_step_) {
      attempt.is_stopped = !(*on_step_)(step);
    }
  }

  // Starts branches until enough have first words of their own, or none is left to try.
  void add_branches() {
    branched_at_ = attempts_.front().job->last_pick;
    const std::size_t most = options_->candidates - 1 + kSpareBranches;
    std::vector<Branch> branches = find_branches(
        transcript_.request, points_, attempts_.front().suggestion.first_word_end(), most);
    branches.resize(std::min(branches.size(), most));
    for (std::size_t tried = 0; tried < branches.size() && missing() != 0;) {
      for (; tried < branches.size() && missing() != 0; ++tried) {
        add_branch(branches[tried], static_cast<std::uint32_t>(tried + 1));
      }
      step_until([this] {
        return std::ranges::all_of(attempts_, [](const Attempt& attempt) {
          return attempt.is_stopped || attempt.suggestion.has_first_word();
        });
      });
      drop_repeats();
    }
  }

  void add_branch(const Branch& branch, std::uint32_t choice) {
    Attempt attempt = new_attempt(false);
    Transcript transcript = {.request = {.choice = choice}};
    std::vector<Token> tokens;
    for (std::size_t index = 0; index <= branch.point; ++index) {
      const Picked& picked = index < branch.point ? points_[index].picked : branch.picked;
      attempt.rows->put(tokens, picked.token, points_[index].logits);
      tokens.push_back(picked.token);
      transcript.picks.push_back(picked);
    }
    try {
      start_job(attempt, std::move(transcript));
    } catch (const LogitsError&) {
      return;  // Its token completes one of banned_strings.
    }
    for (Step& step : attempt.job->reply.take_steps()) {
      if (attempt.goes_on()) {
        take(attempt, std::move(step));
      }
    }
    if (!is_empty(attempt)) {
      attempts_.push_back(std::move(attempt));
    }
  }

  // Of those with one first word, the earliest stays. The main reply stays even if it is empty.
  void drop_repeats() {
    std::set<std::string> words = {"", std::string(attempts_.front().suggestion.first_word())};
    attempts_.erase(std::remove_if(attempts_.begin() + 1, attempts_.end(),
                                   [&](const Attempt& attempt) {
                                     return !words.emplace(attempt.suggestion.first_word()).second;
                                   }),
                    attempts_.end());
  }

  [[nodiscard]] static bool is_empty(const Attempt& attempt) {
    return attempt.suggestion.has_ended() && attempt.suggestion.first_word().empty();
  }

  [[nodiscard]] std::size_t missing() const {
    return options_->candidates - attempts_.size() + (is_empty(attempts_.front()) ? 1 : 0);
  }

  Core* core_;
  const CompleteOptions* options_;
  const StepCallback* on_step_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Transcript transcript_;
  ReplySetup setup_;
  std::vector<Attempt> attempts_;  // The main reply's is first.
  std::vector<BranchPoint> points_;
  std::optional<Job::Clock::time_point> branched_at_;
};

}  // namespace

std::vector<Candidate> find_candidates(Core& core, const Request& request,
                                       const CompleteOptions& options,
                                       const StepCallback& on_step) {
  return CandidateSearch(core, request, options, on_step).run();
}

}  // namespace nextok::engine
