// Evaluates what the candidates share once, and the rest of each in a fork.

#include "nextok/engine/score.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "engine/core.h"

namespace nextok {
namespace engine {
namespace {

// The tokens that the model is given to score a candidate: all but its last.
std::span<const Token> input_of(const PreparedScores::Candidate& candidate) {
  return std::span(candidate.tokens).first(candidate.tokens.size() - 1);
}

// One sequence to evaluate. It serves every candidate whose input is a prefix of it, so labels of
// one token all come from a single row.
struct ScoreFork {
  std::span<const Token> input;
  std::vector<ScoreTarget> targets = {};  // Sorted, and each once.
};

class Scoring {
 public:
  Scoring(const Engine& engine, const PreparedScores& prepared)
      : core_(Core::of(engine)),
        prepared_(prepared),
        scope_{prepared.request.cache_scope,
               prepared.request.cache_prompt ? nullptr : new_owner()} {}
  Scoring(const Scoring&) = delete;
  Scoring& operator=(const Scoring&) = delete;

  // The scheduler empties the caches of a private scope once nothing refers to it.
  ~Scoring() {
    jobs_.clear();
    trunk_.reset();
    scope_ = {};
    core_.scheduler.wake();
  }

  Scores run() {
    plan_forks();
    evaluate();
    const std::size_t prompt_tokens = prepared_.request.prompt.size();
    const Job& first = trunk_ ? *trunk_ : *jobs_.front();
    Scores scores = {.candidates = read_scores(),
                     .prompt_tokens = prompt_tokens,
                     .cached_tokens = std::min(first.cached_tokens.value_or(0), prompt_tokens),
                     .evaluated_tokens = trunk_ ? trunk_->evaluated_tokens : 0};
    for (const std::unique_ptr<Job>& job : jobs_) {
      scores.evaluated_tokens += job->evaluated_tokens;
    }
    return scores;
  }

 private:
  void plan_forks() {
    const auto& candidates = prepared_.candidates;
    if (candidates.empty() || std::ranges::any_of(candidates, [](const auto& each) {
          return each.start == 0 || each.start >= each.tokens.size();
        })) {
      throw InputError("score() needs a request that prepare_scores() has made");
    }
    shared_ = std::ranges::min_element(candidates, {}, &PreparedScores::Candidate::start)->start;
    // In descending order, an input comes right after those that it is a prefix of.
    std::vector<std::size_t> order(candidates.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::size_t left, std::size_t right) {
      return std::ranges::lexicographical_compare(input_of(candidates[right]).subspan(shared_),
                                                  input_of(candidates[left]).subspan(shared_));
    });
    fork_of_.resize(candidates.size());
    for (const std::size_t index : order) {
      const std::span<const Token> input = input_of(candidates[index]);
      if (forks_.empty() || common_prefix_length(input, forks_.back().input) != input.size()) {
        forks_.push_back({input});
      }
      fork_of_[index] = forks_.size() - 1;
      for (std::size_t at = shared_; at <= input.size(); ++at) {
        forks_.back().targets.push_back({at - 1, candidates[index].tokens[at]});
      }
    }
    for (ScoreFork& fork : forks_) {
      std::sort(fork.targets.begin(), fork.targets.end());
      fork.targets.erase(std::unique(fork.targets.begin(), fork.targets.end()), fork.targets.end());
    }
  }

  std::unique_ptr<Job> make_job(std::span<const Token> tokens, std::int64_t max_tokens) {
    const Transcript transcript =
        core_.transcript_of({.prompt = {tokens.begin(), tokens.end()},
                             .sampling = SamplingSettings{.seed = 0},
                             .settings = {.max_tokens = max_tokens},
                             .draft = DraftOptions{.source = DraftSource::none}});
    ReplySetup setup = core_.setup_of(transcript, sampling_);
    sampling_ = setup.start->sampling;
    setup.keeps_records = false;
    *setup.scope = scope_;
    auto job = std::make_unique<Job>(Transcript(), std::move(setup), new_owner());
    job->cancel = prepared_.request.cancel;
    return job;
  }

  void evaluate() {
    std::vector<Job*> jobs;
    for (const ScoreFork& fork : forks_) {
      Job& job = *jobs_.emplace_back(make_job(fork.input, 0));
      job.scorer = std::make_shared<PromptScorer>(core_.parts.vocabulary, fork.targets);
      job.first_choice = jobs_.front().get();  // The others' caches are evicted first.
      jobs.push_back(&job);
    }
    if (forks_.size() > 1 && shared_ > 1) {
      // Its reply never starts. So it evaluates all but its last token, whose row the forks need,
      // and keeps its cache as it is for as long as they run.
      trunk_ = make_job(forks_.front().input.first(shared_), 1);
      trunk_->operation = CacheOperation{.run = [](SlotPool& /*slots*/, Slot& /*slot*/) {}};
      advance(core_.scheduler, *trunk_);
    }
    stream_steps(core_.scheduler, jobs, {});
  }

  [[nodiscard]] double logprob_at(std::size_t candidate, std::size_t at) const {
    const std::size_t fork = fork_of_[candidate];
    const std::vector<ScoreTarget>& targets = forks_[fork].targets;
    const ScoreTarget wanted = {at - 1, prepared_.candidates[candidate].tokens[at]};
    const auto index = std::lower_bound(targets.begin(), targets.end(), wanted) - targets.begin();
    return jobs_[fork]->scorer->scores().at(static_cast<std::size_t>(index)).logprob;
  }

  // Candidates that merge with the prompt's end start earlier than others. For their probabilities
  // to be comparable, all count from the earliest start.
  [[nodiscard]] std::vector<Score> read_scores() const {
    std::vector<Score> scores;
    std::vector<double> totals;
    for (const auto& [text, tokens, start] : prepared_.candidates) {
      Score score = {.text = text};
      double& total = totals.emplace_back();
      for (std::size_t at = shared_; at < tokens.size(); ++at) {
        const double logprob = logprob_at(scores.size(), at);
        total += logprob;
        if (at >= start) {
          score.tokens.push_back(tokens[at]);
          score.token_logprobs.push_back(logprob);
          score.logprob += logprob;
        }
      }
      scores.push_back(std::move(score));
    }
    const double best = std::ranges::max(totals);
    double sum = 0;
    for (double& total : totals) {
      total = std::isfinite(best) ? std::exp(total - best) : 0;
      sum += total;
    }
    for (std::size_t index = 0; index < scores.size(); ++index) {
      scores[index].probability = sum > 0 ? totals[index] / sum : 0;
    }
    return scores;
  }

  Core& core_;
  const PreparedScores& prepared_;
  CacheScope scope_;
  std::size_t shared_ = 0;  // How many of the prompt's tokens every candidate starts with.
  std::vector<ScoreFork> forks_;
  std::vector<std::size_t> fork_of_;  // For each candidate.
  std::shared_ptr<const SharedSampling> sampling_;
  std::unique_ptr<Job> trunk_;
  std::vector<std::unique_ptr<Job>> jobs_;  // One for each fork.
};

// JSON has no infinity, and OpenAI writes this for it.
double finite_logprob(double logprob) { return std::isfinite(logprob) ? logprob : -9999; }

}  // namespace
}  // namespace engine

Scores score(const Engine& engine, const PreparedScores& prepared) {
  return engine::Scoring(engine, prepared).run();
}

json::Json scores_json(const Scores& scores) {
  json::Json candidates = json::Json::array();
  for (const Score& each : scores.candidates) {
    std::vector<double> logprobs = each.token_logprobs;
    std::ranges::transform(logprobs, logprobs.begin(), engine::finite_logprob);
    candidates.push_back({{"text", each.text},
                          {"logprob", engine::finite_logprob(each.logprob)},
                          {"probability", each.probability},
                          {"tokens", each.tokens},
                          {"token_logprobs", logprobs}});
  }
  return {{"candidates", std::move(candidates)},
          {"usage",
           {{"prompt_tokens", scores.prompt_tokens},
            {"cached_tokens", scores.cached_tokens},
            {"evaluated_tokens", scores.evaluated_tokens}}}};
}

}  // namespace nextok
