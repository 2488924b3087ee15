#include "nextok/engine/complete.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "engine/autocomplete/branches.h"
#include "engine/autocomplete/typed_prompt.h"
#include "engine/core.h"
#include "engine/model.h"
#include "nextok/error.h"

namespace nextok {
namespace {

using engine::Job;
using engine::Transcript;

// Candidates part ways within this many tokens of new text, where a reader sees it. With one, a
// nearly finished word would have only far-fetched rivals.
constexpr std::size_t kBranchingTokens = 2;
// Tried beyond those that are wanted, since some branches end at once with the same text.
constexpr std::size_t kSpareBranches = 3;

// Tokens that only replay what was typed, or that come after the text, say nothing about it.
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

// A cut character that the reply fails to finish has become U+FFFD, whose last bytes would make
// some other character of it.
std::string text_to_append(const Reply& reply, const Transcript& transcript) {
  const std::string replayed = transcript.request.replay_bytes();
  const std::string cut = replayed.substr(replayed.size() - base::unfinished_bytes(replayed));
  return reply.text.starts_with(cut) ? reply.text.substr(cut.size()) : std::string();
}

// The replies of one call: a trunk, and the branches that leave it.
class Tree {
 public:
  Tree(engine::Core& core, const Request& request, std::size_t wanted)
      : core_(&core), request_(&request), wanted_(wanted) {
    jobs_.push_back(make_job(core.transcript_of(request), wanted > 1));
  }

  void grow(const StepCallback& on_step) {
    bool trunk_goes_on = true;
    const StepCallback follow = [&](const Step& step) {
      if (step.choice == 0 && on_step) {
        trunk_goes_on = on_step(step);
      }
      return step.choice != 0 || trunk_goes_on;
    };
    if (wanted_ > 1) {
      add_branches(open_trunk(follow));
    }
    std::vector<Job*> growing;
    for (const auto& job : jobs_) {
      if (job == jobs_.front() ? trunk_goes_on : !job->reply.finished()) {
        growing.push_back(job.get());
      }
    }
    if (!growing.empty()) {
      engine::stream_steps(core_->scheduler, growing, engine::without_index(follow));
    }
  }

  // The most confident first.
  std::vector<Candidate> harvest() {
    std::vector<Candidate> candidates;
    for (const auto& job : jobs_) {
      Candidate candidate = {.reply = engine::finish_reply(*job)};
      Reply& reply = candidate.reply;
      candidate.text = text_to_append(reply, job->reply.transcript());
      candidate.confidence = confidence_of(job->reply.transcript(), candidate.text.size());
      if (!candidates.empty()) {  // The trunk evaluated the prompt for all.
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

  // Decodes the trunk alone, for as long as a branch may leave it.
  std::vector<Step> open_trunk(const StepCallback& on_step) {
    Job* const trunk = jobs_.front().get();
    const std::size_t replayed = trunk->reply.transcript().request.replay_bytes().size();
    std::vector<Step> steps;
    std::size_t bytes = 0;
    for (std::size_t fresh = 0; fresh < kBranchingTokens; fresh += bytes >= replayed + 1 ? 1 : 0) {
      engine::advance(core_->scheduler, *trunk);
      if (trunk->ready.empty()) {
        break;
      }
      steps.push_back(std::move(trunk->ready.front()));
      trunk->ready.pop_front();
      bytes += core_->parts.vocabulary.text(steps.back().token).size();
      if (!on_step(steps.back())) {
        break;
      }
    }
    return steps;
  }

  void add_branches(std::span<const Step> steps) {
    const engine::ReplyState& trunk = jobs_.front()->reply;
    std::set<std::string> ended = {""};
    // Drafts may have taken the trunk further, and must not change which branches are taken.
    if (!steps.empty() && steps.back().finish_reason) {
      ended.insert(trunk.result().text);
    }
    for (std::vector<Picked>& picks :
         engine::branches_of(trunk.transcript(), steps, wanted_ - 1 + kSpareBranches)) {
      Transcript transcript = trunk.transcript();
      transcript.request.choice = static_cast<std::uint32_t>(jobs_.size());
      transcript.picks = std::move(picks);
      std::unique_ptr<Job> job = make_job(std::move(transcript), false);
      if (!job->reply.finished() || ended.insert(job->reply.result().text).second) {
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
  // The last text belongs to no scope, and the time that it saves would tell one about another.
  engine::LastTyped* const last =
      options.cache_scope.empty() ? core.parts.last_typed.get() : nullptr;
  Tokenized prompt = engine::typed_prompt(engine::ModelData::of(engine.model()).tokenizer(), text,
                                          options, core.info.max_sequence_tokens, last);
  Request request = {.prompt = prompt.tokens,
                     .sampling = options.sampling,
                     .settings = options.settings,
                     .draft = options.draft,
                     .region = Region::visible,  // Whatever marker the text spells.
                     .cancel = options.cancel};
  request.cache_scope = options.cache_scope;
  request.settings.logprob_level = std::max(options.settings.logprob_level, LogprobLevel::summary);
  Tree tree(core, request, options.candidates);
  tree.grow(on_step);

  Completion completion = {.prompt = std::move(prompt.tokens),
                           .warnings = std::move(prompt.warnings)};
  std::set<std::string> seen;
  for (Candidate& candidate : tree.harvest()) {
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
