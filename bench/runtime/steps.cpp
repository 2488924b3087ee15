#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "bench/runtime/file_reader.h"
#include "runtime/checks.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kShortDepth = 100;
constexpr std::size_t kPrompt = 512;
constexpr std::size_t kSequences = 8;
constexpr std::size_t kStepRounds = 32;
constexpr std::size_t kPromptRounds = 3;
constexpr std::string_view kReadCase = "read_file";  // Only reads the weights.

// One shape of step.
struct StepTiming {
  std::string name;
  std::size_t sequences = 1;
  std::size_t tokens = 1;   // For each sequence.
  std::size_t depth = 0;    // The tokens that each sequence holds before the step.
  double milliseconds = 0;  // The median.
  std::size_t cache_bytes = 0;
  std::size_t weight_bytes = 0;  // Those that a step reads.
};

// A runtime with room for a group of cases of one depth. They take turns, so that noise affects
// them alike.
class CaseGroup {
 public:
  CaseGroup(const std::filesystem::path& gguf, runtime::Options options,
            std::span<StepTiming> cases, std::size_t rounds)
      : cases_(cases), rounds_(rounds), reader_(gguf, runtime::thread_count(options)) {
    options.context = options.sequences = 1;
    std::size_t tokens_per_round = 0;
    for (const StepTiming& step : cases) {
      tokens_per_round += step.tokens;
      options.sequences = std::max(options.sequences, step.sequences);
    }
    // On llama.cpp, a recurrent model cannot be trimmed after a step, so it needs room for every
    // round.
    options.context = depth() + tokens_per_round * (depth() == 0 ? 1 : rounds);
    runtime_ = runtime::load(gguf, options);
    for (std::size_t index = 0; index < options.context + options.sequences; ++index) {
      text_.push_back(static_cast<Token>((index + 1) * 7919 % runtime_->vocabulary_size()));
    }
  }

  [[nodiscard]] std::string summary() const { return runtime_->summary(); }

  void measure() {
    runtime_->forward(feeds(runtime_->sequences(), depth(), 0));
    std::vector<Samples> samples(cases_.size());
    for (std::size_t round = 0; round < rounds_; ++round) {
      for (std::size_t index = 0; index < cases_.size(); ++index) {
        samples[index].add(time_step(cases_[index]));
        cases_[index].milliseconds = samples[index].median() / 1000;
      }
    }
  }

 private:
  [[nodiscard]] std::size_t depth() const { return cases_.front().depth; }

  [[nodiscard]] std::vector<runtime::Feed> feeds(std::size_t sequences, std::size_t tokens,
                                                 std::size_t logit_rows) const {
    std::vector<runtime::Feed> result;
    for (std::size_t sequence = 0; sequence < sequences; ++sequence) {
      const std::size_t first = runtime_->length(sequence) + sequence;
      result.push_back({sequence, std::span(text_).subspan(first, tokens), logit_rows});
    }
    return result;
  }

  double time_step(StepTiming& step) {
    step.weight_bytes = reader_.model_bytes();
    if (step.name == kReadCase) {
      return reader_.time_whole_model();
    }
    const auto work = feeds(step.sequences, step.tokens, depth() == 0 ? 1 : step.tokens);
    const double time = microseconds_of([&] {
      runtime_->forward(work);
      do_not_optimize(runtime_->logits(0));
    });
    step.cache_bytes = step.sequences * runtime_->cache_bytes(0);
    for (const runtime::Feed& feed : work) {
      if (depth() == 0 || runtime_->can_trim()) {
        runtime_->trim(feed.sequence, depth());
      }
    }
    return time;
  }

  std::span<StepTiming> cases_;
  std::size_t rounds_;
  FileReader reader_;
  std::unique_ptr<runtime::Runtime> runtime_;
  std::vector<Token> text_;
};

struct RuntimeArguments {
  cli::ModelArguments model;
  std::optional<std::size_t> depth;
  bool json = false;
};

void add_row(const StepTiming& step, Results& results) {
  const double rate = 1000 * static_cast<double>(step.sequences * step.tokens) / step.milliseconds;
  results.rows.push_back({{"case", step.name},
                          {"sequences", step.sequences},
                          {"tokens", step.tokens},
                          {"depth", step.depth},
                          {"step_ms", step.milliseconds},
                          {"tokens_per_second", rate},
                          {"cache_bytes", step.cache_bytes},
                          {"weight_bytes", step.weight_bytes}});
  results.table += fmt::format("{:<12}{:>10}{:>8}{:>8}{:>11.2f}{:>11.1f}\n", step.name,
                               step.sequences, step.tokens, step.depth, step.milliseconds, rate);
}

// Times forward passes alone, with no sampling.
cli::ExitStatus run(const RuntimeArguments& arguments) {
  constexpr std::size_t kDefaultLongDepth = 4000;
  const runtime::Options options = runtime_options(arguments.model);
  const std::filesystem::path gguf = find_gguf(arguments.model);
  Results results = {.table = "case         sequences  tokens   depth    step ms   tokens/s\n"};
  std::string summary;
  const auto measure = [&](std::vector<StepTiming> cases, std::size_t rounds) {
    cli::show_status("timing " + cases.front().name);
    CaseGroup group(gguf, options, cases, rounds);
    group.measure();
    summary = group.summary();
    for (const StepTiming& step : cases) {
      add_row(step, results);
    }
  };
  measure({{"decode", 1, 1, kShortDepth},
           {std::string(kReadCase), 1, 1, kShortDepth},
           {"verify_2", 1, 2, kShortDepth},
           {"verify_4", 1, 4, kShortDepth},
           {"verify_5", 1, 5, kShortDepth},
           {"verify_8", 1, 8, kShortDepth},
           {"batch_4", kSequences / 2, 1, kShortDepth},
           {"batch_8", kSequences, 1, kShortDepth}},
          kStepRounds);
  measure({{"prefill", 1, kPrompt, 0}}, kPromptRounds);
  measure({{"decode_deep", 1, 1, arguments.depth.value_or(kDefaultLongDepth)}}, kStepRounds);
  cli::log(summary);
  print_results(results, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_runtime(cli::Command& bench) {
  cli::Command command = bench.subcommand("runtime", "Time a model's steps of each shape");
  auto& out = bind_benchmark<RuntimeArguments>(command);
  command.integer("--depth", out.depth, 1, cli::kAnyInteger,
                  "Tokens before the step of decode_deep [default 4000]");
  add_runtime_flags(command, out.model);
  command.remove("--context");  // Each case has its own.
}

}  // namespace nextok::bench
