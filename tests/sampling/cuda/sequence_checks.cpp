// Histories on the device, and graphs.

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "sampling/cuda/harness.h"
#include "sampling/random_case.h"

namespace nextok::test {
namespace {

using sampling::cuda::check;

class Graph {
 public:
  template <class Work>
  explicit Graph(const Work& work) {
    check(cudaStreamBeginCapture(test_stream(), cudaStreamCaptureModeGlobal), "begin a capture");
    work();
    check(cudaStreamEndCapture(test_stream(), &graph_), "end a capture");
    check(cudaGraphInstantiate(&executable_, graph_, 0), "instantiate a graph");
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    cudaGraphExecDestroy(executable_);
    cudaGraphDestroy(graph_);
  }

  void replay() const { check(cudaGraphLaunch(executable_, test_stream()), "replay a graph"); }

 private:
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
};

std::vector<Token> random_tokens(Random& random, std::size_t count, std::size_t vocabulary) {
  std::vector<Token> tokens(count);
  for (Token& token : tokens) {
    token = static_cast<Token>(random.below(vocabulary));
  }
  return tokens;
}

void require_history(const CudaSampler& sampler, std::size_t sequence, std::vector<Token> prompt,
                     const std::vector<Token>& reply) {
  prompt.insert(prompt.end(), reply.begin(), reply.end());
  require(read_device(sampler.history(sequence), prompt.size()) == prompt,
          "the history of sequence " + std::to_string(sequence) + " differs");
}

// One sequence is used again and again, so whatever a start leaves behind shows too.
void picks_pushes_and_rollbacks(std::uint64_t effort) {
  constexpr std::size_t kVocabulary = 40;
  CudaSampler sampler({.vocabulary = kVocabulary, .history = 30'000});
  Random random(4);
  for (std::uint64_t seed = 0; seed < 3 * effort; ++seed) {
    const SamplingSettings settings = {
        .temperature = random.one_of<double>({0, 1}),
        .repetition_penalty = random.one_of<double>({1, 3, 0.5}),
        .repetition_window = random.one_of<std::int64_t>({-1, 1, 4, 1LL << 32}),
        .presence_penalty = random.one_of<double>({0, 2}),
        .frequency_penalty = random.one_of<double>({0, 0.7}),
        .penalty_window = random.one_of<std::int64_t>({-1, 3, 20}),
        .penalize_prompt = random.one_in(2),
        .logit_bias = {{static_cast<Token>(random.below(kVocabulary)), 4}},
        .banned_tokens = random_tokens(random, 3, kVocabulary),
        .seed = seed};
    const auto prompt = random_tokens(random, random.one_of({0U, 5U, 2000U}), kVocabulary);
    const std::vector<float> row = random_row(random, Shape::flat, kVocabulary);
    const DeviceRows rows({row});
    std::vector<Token> reply;
    sampler.start(test_stream(), 0, settings, prompt);
    for (int step = 0; step < 16; ++step) {
      if (random.one_in(4)) {
        reply.resize(random.below(reply.size() + 1));
        sampler.truncate(test_stream(), 0, prompt.size() + reply.size());
      } else if (random.one_in(4)) {
        const auto more = random_tokens(random, random.one_of({1U, 6U, 1000U}), kVocabulary);
        reply.insert(reply.end(), more.begin(), more.end());
        sampler.push(test_stream(), 0, more);
      }
      reply.push_back(reference_pick(settings, row, prompt, reply));
      require_equal(pick_now(sampler, rows)[0].token, reply.back(),
                    "case " + std::to_string(seed) + ", step " + std::to_string(step));
    }
    require_history(sampler, 0, prompt, reply);
  }
}

void more_bans_than_one_launch_carries(std::uint64_t /*effort*/) {
  const std::vector<float> row(2000, 0.0F);
  SamplingSettings settings = {.banned_tokens = std::vector<Token>(row.size() - 1)};
  std::iota(settings.banned_tokens.begin(), settings.banned_tokens.end(), 0);
  CudaSampler sampler({.vocabulary = row.size(), .history = 1});
  sampler.start(test_stream(), 0, settings);
  require_equal(pick_now(sampler, DeviceRows({row}))[0].token, 1999, "the one token left");
}

void a_fresh_seed_is_reported(std::uint64_t /*effort*/) {
  const std::vector<float> row(1000, 0.0F);
  CudaSampler sampler({.vocabulary = row.size(), .history = 1});
  const std::uint64_t seed = sampler.start(test_stream(), 0, {.temperature = 1});
  require_equal(pick_now(sampler, DeviceRows({row}))[0].token,
                reference_pick({.temperature = 1, .seed = seed}, row, {}, {}),
                "the pick of seed " + std::to_string(seed));
}

// The graph is captured before any sequence starts, and replayed under two sets of settings.
void graph_replays_advance(std::uint64_t effort) {
  constexpr std::size_t kVocabulary = 5000;
  const std::size_t steps = 3 + effort;
  const std::vector<Token> prompt = {7, 8, 9};
  Random random(5);
  const std::vector<float> row = random_row(random, Shape::flat, kVocabulary);
  const DeviceRows rows({row, row});
  const DeviceArray<Token> tokens(2);
  const DeviceArray<CudaStatus> statuses(2);
  const DeviceArray<CudaLogprobs> logprobs(2);
  CudaSampler sampler({.sequences = 2, .vocabulary = kVocabulary, .history = 3 + steps});
  const Graph step([&] {
    sampler.pick(test_stream(), rows.logits(),
                 {.tokens = tokens.data(), .statuses = statuses.data()});
    sampler.raw_logprobs(test_stream(), rows.logits(),
                         {.tokens = tokens.data(), .logprobs = logprobs.data()});
  });

  std::vector<SamplingSettings> settings = {
      {.temperature = 1, .top_k = 50, .frequency_penalty = 2, .seed = 1},
      {.temperature = 1.5, .top_p = 0.95, .repetition_penalty = 2, .seed = 2}};
  for (int round = 0; round < 2; ++round) {
    const Graph start([&] {
      sampler.start(test_stream(), 0, settings[0], std::vector(prompt));
      sampler.start(test_stream(), 1, settings[1], std::vector(prompt));
    });
    start.replay();
    for (std::size_t i = 0; i < steps; ++i) {
      step.replay();
    }
    for (std::size_t sequence = 0; sequence < 2; ++sequence) {
      std::vector<Token> reply;
      while (reply.size() < steps) {
        reply.push_back(reference_pick(settings[sequence], row, prompt, reply));
      }
      require_history(sampler, sequence, prompt, reply);
      require_equal(tokens.read()[sequence], reply.back(), "the last pick");
      require_equal(logprobs.read()[sequence].status, CudaStatus::ok, "its logprobs");
    }
    std::swap(settings[0], settings[1]);
  }
}

}  // namespace

std::vector<CudaCheck> sequence_checks() {
  return {{"picks_pushes_and_rollbacks", picks_pushes_and_rollbacks},
          {"more_bans_than_one_launch_carries", more_bans_than_one_launch_carries},
          {"a_fresh_seed_is_reported", a_fresh_seed_is_reported},
          {"graph_replays_advance", graph_replays_advance}};
}

}  // namespace nextok::test
