#pragma once

// How likely a model finds each of some texts after a prompt. See docs/guides/batches.md.

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "nextok/engine/prepare.h"
#include "nextok/json/text.h"

namespace nextok {

inline constexpr std::size_t kMaxScoreCandidates = 1024;

struct ScoreRequest {
  Prompt prompt = {};
  // Each follows a raw prompt directly, or starts the assistant's answer to messages.
  std::vector<std::string> candidates = {};
  // Those that shape the prompt or its cache apply. Each of the others gets a warning.
  Options options = {};
  const std::atomic<bool>* cancel = nullptr;  // As Request::cancel. It stops prepare() too.
};

struct PreparedScores {
  struct Candidate {
    std::string text;
    std::vector<Token> tokens;  // Of the prompt and the candidate as one text.
    std::size_t start = 0;      // The first of them that the prompt alone does not have there.
  };

  Request request;  // The prompt alone, with `cancel` and the options of the cache.
  std::vector<Candidate> candidates;
  std::size_t context = 0;  // As in PreparedRequest.
  std::vector<std::string> warnings;
};

struct Score {
  std::string text;
  // If the candidate's start merges with the prompt's end, the first token spells both.
  std::vector<Token> tokens;
  std::vector<double> token_logprobs;  // Raw, as Request::prompt_logprobs gives them.
  double logprob = 0;                  // Their sum.
  double probability = 0;              // Among the candidates.
};

struct Scores {
  std::vector<Score> candidates;  // In the order of the request.
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;     // Those of them that a cache already held.
  std::size_t evaluated_tokens = 0;  // All that the model was given.
};

// What prepare() does, for scores. Throws as that does.
PreparedScores prepare_scores(const Model& model, ScoreRequest request,
                              const RequestPolicy& policy = {});

// Evaluates the prompt once, and the candidates as a batch in forks of its cache.
Scores score(const Engine& engine, const PreparedScores& prepared);

// `candidates` and `usage`, the same for the command and the server.
json::Json scores_json(const Scores& scores);

}  // namespace nextok
