#include "nextok/engine/complete.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "engine/autocomplete/typed_prompt.h"
#include "engine/core.h"
#include "engine/model.h"
#include "nextok/error.h"

namespace nextok {
namespace {

using engine::Job;
using engine::Transcript;

// Candidates differ within this many tokens of new text, so that a reader sees the difference. One
// is too few: the first token often just ends a word, and has only unlikely alternatives.
constexpr std::size_t kBranchingTokens = 2;
// Extra branches to try, since some end at once with the same text as another.
constexpr std::size_t kSpareBranches = 3;

// The geometric mean of the raw probabilities of the suggested text's tokens. Those that only
// repeat what was typed, or come after the text, do not count.
double confidence_of(const Transcript& transcript, std::size_t text_size) {
  const std::size_t start = transcript.request.replay_bytes().size();
  double sum = 0;
  std::size_t count = 0;
  std::size_t offset = 0;
  for (const Picked& picked : transcript.picks) {
    const std::size_t end = offset + transcript.request.vocabulary.text(picked.token).size();
    if (std::max(offset, start) < std::min(end, start + text_size)) {
      sum += picked.raw.logprob;
      ++count;
    }
    offset = end;
  }
  return count == 0 ? 0 : std::exp(sum / static_cast<double>(count));
}

// If the typed text ends inside a character, returns the reply without the bytes that were typed. A
// reply that fails to finish the character has U+FFFD there, and gives no suggestion.
std::string text_to_append(const Reply& reply, const Transcript& transcript) {
  const std::string replayed = transcript.request.replay_bytes();
  const std::string cut = replayed.substr(replayed.size() - base::unfinished_bytes(replayed));
  return reply.text.starts_with(cut) ? reply.text.substr(cut.size()) : std::string();
}

struct BanTriedTokens final : Constraint {
  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    allowed.ban(tried);
  }

  std::vector<Token> tried;
};

struct BranchStart {
  std::vector<Picked> picks;
  double logprob = 0;
};

// Other ways to start the main reply, by falling raw probability. Each shares the main reply's
// picks up to one of `steps`, which must have their logits. There it takes one of the next `width`
// tokens that the sampler gives as each earlier one is banned.
std::vector<BranchStart> branch_starts(const Transcript& reply, std::span<const Step> steps,
                                       std::size_t width) {
  const auto ban = std::make_shared<BanTriedTokens>();
  DecodeRequest request = reply.request;
  request.constraints = {ban};
  PickState picks(request);

  std::vector<BranchStart> branches;
  BranchStart shared;
  for (const Step& step : steps) {
    ban->tried = {step.token};
    double lowest = 0;
    while (ban->tried.size() <= width) {
      Picked other;
      try {
        other = picks.pick(Logits(step.logits));
      } catch (const LogitsError&) {
        break;  // The main reply picked from this row, so it is valid and has no tokens left.
      }
      picks.rollback(shared.picks.size());
      ban->tried.push_back(other.token);
      // Keep the sampler's order within a step: raw logprobs ignore biases and penalties.
      lowest = std::min(lowest, other.raw.logprob);
      BranchStart& branch = branches.emplace_back(shared);
      branch.picks.push_back(other);
      branch.logprob += lowest;
    }
    shared.picks.push_back(reply.picks[shared.picks.size()]);
    shared.logprob += shared.picks.back().raw.logprob;
    picks.advance(shared.picks.back());
  }
  std::ranges::stable_sort(branches, std::greater(), &BranchStart::logprob);
  return branches;
}

// The replies of one call: the main reply, and the branches that differ from it near its start.
class CandidateSearch {
 public:
  CandidateSearch(engine::Core& core, const Request& request, std::size_t wanted)
      : core_(&core), request_(&request), wanted_(wanted) {
    jobs_.push_back(make_job(core.transcript_of(request), wanted > 1));
  }

  void generate(const StepCallback& on_step) {
    bool main_continues = true;
    const StepCallback forward_main = [&](const Step& step) {
      if (step.choice == 0 && on_step) {
        main_continues = on_step(step);
      }
      return step.choice != 0 || main_continues;
    };
    if (wanted_ > 1) {
      add_branches(decode_branch_points(forward_main));
    }
    std::vector<Job*> running;
    for (const auto& job : jobs_) {
      if (job == jobs_.front() ? main_continues : !job->reply.finished()) {
        running.push_back(job.get());
      }
    }
    if (!running.empty()) {
      engine::stream_steps(core_->scheduler, running, engine::without_index(forward_main));
    }
  }

  // The most confident first.
  std::vector<Candidate> ranked_candidates() {
    std::vector<Candidate> candidates;
    for (const auto& job : jobs_) {
      Candidate candidate = {.reply = engine::finish_reply(*job)};
      Reply& reply = candidate.reply;
      candidate.text = text_to_append(reply, job->reply.transcript());
      candidate.confidence = confidence_of(job->reply.transcript(), candidate.text.size());
      if (!candidates.empty()) {  // The main reply did the prefill for all.
        reply.cached_tokens = candidates.front().reply.cached_tokens;
        reply.prefill_time = candidates.front().reply.prefill_time;
      }
      candidates.push_back(std::move(candidate));
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::confidence);
    return candidates;
  }

 private:
  std::unique_ptr<Job> make_job(Transcript transcript, bool keep_rows) {
    auto job = core_->make_job(std::move(transcript), {}, keep_rows, engine::new_owner());
    job->reply.take_steps();
    job->set_cancel_and_scope(*request_);
    return job;
  }

  // Decodes the main reply alone through the steps at which a branch may start, and returns them.
  std::vector<Step> decode_branch_points(const StepCallback& on_step) {
    Job* const main_job = jobs_.front().get();
    const std::size_t replayed = main_job->reply.transcript().request.replay_bytes().size();
    std::vector<Step> steps;
    std::size_t bytes = 0;
    for (std::size_t new_tokens = 0; new_tokens < kBranchingTokens;
         new_tokens += bytes >= replayed + 1 ? 1 : 0) {
      engine::advance(core_->scheduler, *main_job);
      if (main_job->ready.empty()) {
        break;
      }
      steps.push_back(std::move(main_job->ready.front()));
      main_job->ready.pop_front();
      bytes += core_->parts.vocabulary.text(steps.back().token).size();
      if (!on_step(steps.back())) {
        break;
      }
    }
    return steps;
  }

  void add_branches(std::span<const Step> steps) {
    const engine::ReplyState& main_reply = jobs_.front()->reply;
    std::set<std::string> finished_texts = {""};
    // Judge by `steps`: speculation may have run further, and must not change the branches.
    if (!steps.empty() && steps.back().finish_reason) {
      finished_texts.insert(main_reply.result().text);
    }
    for (BranchStart& branch :
         branch_starts(main_reply.transcript(), steps, wanted_ - 1 + kSpareBranches)) {
      Transcript transcript = main_reply.transcript();
      transcript.request.choice = static_cast<std::uint32_t>(jobs_.size());
      transcript.picks = std::move(branch.picks);
      std::unique_ptr<Job> job = make_job(std::move(transcript), false);
      if (!job->reply.finished() || finished_texts.insert(job->reply.result().text).second) {
        jobs_.push_back(std::move(job));
      }
      if (jobs_.size() == wanted_) {
        return;
      }
    }
  }

  engine::Core* core_;
  const Request* request_;
  std::size_t wanted_;
  std::vector<std::unique_ptr<Job>> jobs_;
};

}  // namespace

void validate(const CompleteOptions& options) {
  if (options.candidates < 1 || options.candidates > kMaxCandidates) {
    throw SettingError("candidates", fmt::format("candidates must be from 1 to {}, not {}",
                                                 kMaxCandidates, options.candidates));
  }
  if (!SettingRange{.min = 0, .max = 1}.contains(options.min_confidence)) {
    throw SettingError("min_confidence", fmt::format("min_confidence must be from 0 to 1, not {}",
                                                     options.min_confidence));
  }
  validate(options.settings);
}

Completion complete(const Engine& engine, std::string_view text, const CompleteOptions& options,
                    const StepCallback& on_step) {
  validate(options);
  engine::Core& core = engine::Core::of(engine);
  // All callers share the encode cache, so its timing would leak text between cache scopes.
  engine::EncodeCache* const cache =
      options.cache_scope.empty() ? core.parts.encode_cache.get() : nullptr;
  Tokenized prompt = engine::typed_prompt(engine::ModelData::of(engine.model()).tokenizer(), text,
                                          options, core.info.max_sequence_tokens, cache);
  Request request = {.prompt = prompt.tokens,
                     .sampling = options.sampling,
                     .settings = options.settings,
                     .draft = options.draft,
                     .region = Region::visible,  // Even if the text holds a region marker.
                     .cancel = options.cancel};
  request.cache_scope = options.cache_scope;
  request.settings.logprob_level = std::max(options.settings.logprob_level, LogprobLevel::summary);
  CandidateSearch search(core, request, options.candidates);
  search.generate(on_step);

  Completion completion = {.prompt = std::move(prompt.tokens),
                           .warnings = std::move(prompt.warnings)};
  std::set<std::string> seen;
  for (Candidate& candidate : search.ranked_candidates()) {
    if ((candidate.text.empty() && !seen.empty()) || !seen.insert(candidate.text).second) {
      continue;
    }
    for (const std::string& warning : candidate.reply.warnings) {
      if (std::ranges::count(completion.warnings, warning) == 0) {
        completion.warnings.push_back(warning);
      }
    }
    if (options.settings.logprob_level == LogprobLevel::off) {
      candidate.reply.logprobs.reset();
    }
    (candidate.confidence < options.min_confidence ? completion.withheld : completion.candidates)
        .push_back(std::move(candidate));
  }
  return completion;
}

}  // namespace nextok
