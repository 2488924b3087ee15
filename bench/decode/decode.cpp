#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "bench/benchmarks.h"
#include "bench/decode/speculation.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "bench/sampling/cases.h"
#include "bench/sampling/rows.h"
#include "nextok/decode.h"

namespace nextok::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr std::size_t kVocabulary = 49'152;
constexpr std::size_t kLongReply = 100'000;
constexpr std::size_t kWindow = 1000;

// Random words in the proportions of a real vocabulary: half start with a space, one in a hundred
// holds a line break, and the last 256 ids are control tokens and padding. None ends a generation.
std::vector<TokenInfo> synthetic_tokens(std::size_t size) {
  std::mt19937 random(1);
  std::vector<TokenInfo> tokens(size);
  for (std::size_t id = 0; id < size; ++id) {
    std::string& bytes = tokens[id].bytes;
    bytes.append(random() % 2, ' ');
    for (auto letters = 2 + random() % 7; letters > 0; --letters) {
      bytes += static_cast<char>('a' + random() % 26);
    }
    bytes.append(random() % 100 == 0 ? 1 : 0, '\n');
    if (id + 256 >= size) {
      tokens[id].kind = id + 224 < size ? TokenKind::control : TokenKind::unused;
    }
  }
  return tokens;
}

VocabularyOptions thinking_options() {
  return {.markers = {"<think>", "</think>", "<tool_call>", "</tool_call>"}};
}

// A model that costs nothing: each row is a window that slides over one long peaked row, so the
// best ids change at every step, and in time the reply holds most of the vocabulary.
class InstantModel {
 public:
  InstantModel() {
    const RowSet set = peaked_rows(kVocabulary);
    for (const std::vector<float>& row : set.rows) {
      logits_.insert(logits_.end(), row.begin(), row.end());
    }
  }

  Logits next() {
    start_ = (start_ + 37) % (logits_.size() - kVocabulary);
    return std::span(logits_).subspan(start_, kVocabulary);
  }

 private:
  std::vector<float> logits_;
  std::size_t start_ = 0;
};

// The synthetic words often match the start of a stop string, and never a whole one.
DecodeRequest request_for(std::size_t tokens) {
  return {.prompt = {1, 2, 3},
          .sampling = {.temperature = 0.8,
                       .top_k = 40,
                       .repetition_penalty = 1.1,
                       .presence_penalty = 0.5,
                       .frequency_penalty = 0.1,
                       .seed = 1},
          .settings = {.max_tokens = static_cast<std::int64_t>(tokens),
                       .stop = {"\n\nUser:", " the END", "e.", "###"}},
          .vocabulary = Vocabulary(synthetic_tokens(kVocabulary), thinking_options())};
}

// The loop's own cost is a token's time less that of its pick, which is repeated here to time it.
Figures time_long_reply(InstantModel& model) {
  const DecodeRequest request = request_for(kLongReply + kWindow / 2);
  PickState replica(request);
  Logits row = model.next();
  std::vector<double> totals;
  std::vector<double> overheads;
  Clock::time_point resumed = Clock::now();
  const auto on_token = [&](Token token, const TokenRecord*) {
    const Microseconds total = Clock::now() - resumed;
    const PickContext context = replica.context(kVocabulary);
    const double pick =
        microseconds_of([&] { do_not_optimize(replica.sampler().pick(row, context)); });
    Picked picked = {.token = token};
    replica.advance(picked);
    totals.push_back(total.count());
    overheads.push_back(total.count() - pick);
    resumed = Clock::now();
  };
  InlineExecutor executor([&](Token) { return row = model.next(); });
  decode(executor, row, request,
         {.on_token = on_token,
          .on_text = [](const TextPiece& piece) { do_not_optimize(piece); },
          .should_continue = [] { return true; }});

  const auto around = [](const std::vector<double>& times, std::size_t token) {
    Samples samples;
    for (std::size_t i = token - kWindow / 2; i < token + kWindow / 2; ++i) {
      samples.add(times.at(i));
    }
    return samples.median();
  };
  return {{"loop, sampler aside, at token 1,000", around(overheads, kWindow), "us"},
          {"loop, sampler aside, at token 100,000", around(overheads, kLongReply), "us"},
          {"loop and sampler, at token 1,000", around(totals, kWindow), "us"},
          {"loop and sampler, at token 100,000", around(totals, kLongReply), "us"}};
}

// With a forward pass and a callback of 1 ms each, which only the worker overlaps.
template <class ExecutorType>
double tokens_per_second(InstantModel& model) {
  constexpr std::size_t kTokens = 100;
  const auto wait = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  const DecodeRequest request = request_for(kTokens);
  ExecutorType executor([&](Token) {
    wait();
    return model.next();
  });
  return kTokens * 1e6 / microseconds_of([&] {
           decode(executor, model.next(), request,
                  {.on_token = [&](Token, const TokenRecord*) { wait(); }});
         });
}

// What the loop costs a token, whether that grows with the reply, and what the worker overlaps.
Figures time_decode_loop() {
  InstantModel model;
  show_progress("a reply of 100,000 tokens");
  Figures figures = time_long_reply(model);
  Samples serial;
  Samples worker;
  for (int round = 0; round < 5; ++round) {
    show_progress("a 1 ms pass and a 1 ms callback");
    serial.add(tokens_per_second<InlineExecutor>(model));
    worker.add(tokens_per_second<WorkerExecutor>(model));
  }
  figures.push_back({"1 ms pass and 1 ms callback, inline", serial.median(), "tokens/s"});
  figures.push_back({"1 ms pass and 1 ms callback, worker", worker.median(), "tokens/s"});
  figures.push_back({"worker against inline", worker.median() / serial.median(), "x"});
  return figures;
}

constexpr std::size_t kLargestVocabulary = 248'320;
constexpr std::uint32_t kPicks = 1024;

// A pick's time with the mask, as a multiple of its time without.
double mask_slowdown(const SamplingSettings& settings, const RowSet& set, TokenMask mask) {
  const Sampler sampler(settings);
  std::vector<float> working(kLargestVocabulary);
  Samples without;
  Samples with;
  for (std::uint32_t position = 0; position < kPicks; ++position) {
    for (const bool masked : {false, true}) {
      std::ranges::copy(set.rows[position % set.rows.size()], working.begin());
      const PickContext context = {.position = position, .mask = masked ? mask : TokenMask()};
      (masked ? with : without).add(microseconds_of([&] {
        do_not_optimize(sampler.pick(working, context));
      }));
    }
  }
  return with.median() / without.median();
}

// What classifying a vocabulary costs, and what its masks add to a pick.
Figures time_masks() {
  show_progress("classifying a vocabulary");
  const std::vector<TokenInfo> tokens = synthetic_tokens(kLargestVocabulary);
  Vocabulary vocabulary;
  Samples building;
  for (int round = 0; round < 5; ++round) {
    building.add(microseconds_of([&] { vocabulary = Vocabulary(tokens, thinking_options()); }));
  }
  Figures figures = {{"classifying 248,320 tokens", building.median() / 1e3, "ms"}};

  const RowSet rows = peaked_rows(kLargestVocabulary);
  for (const bool single_line : {false, true}) {
    PickState state({.settings = {.single_line = single_line}, .vocabulary = vocabulary});
    for (const SamplerCase& test : common_cases()) {
      if (test.has_reply || test.alternatives > 0) {
        continue;
      }
      const std::string name =
          std::string(test.name) + (single_line ? ", single_line" : ", standing masks");
      show_progress(name);
      figures.push_back({name + " against no mask",
                         mask_slowdown(test.settings, rows, state.mask(kLargestVocabulary)), "x"});
    }
  }
  return figures;
}

struct DecodeArguments {
  std::optional<std::string> model;
  std::optional<std::string> draft;
  std::optional<std::size_t> threads;
  bool json = false;
};

Engine open_with_drafter(const DecodeArguments& arguments) {
  if (arguments.draft == "none") {
    throw InputError("--draft must be lookup or a model here, not none");
  }
  const cli::OptionFlag draft = {.key = "draft", .form = cli::FlagForm::text};
  const cli::ModelArguments flags = {*arguments.model,
                                     {{draft, {arguments.draft.value_or("lookup")}}}};
  EngineFactory engines(flags);
  Engine engine = engines.open({.threads = arguments.threads.value_or(0), .parallel = 1});
  engines.log_warnings();
  return engine;
}

cli::ExitStatus run(const DecodeArguments& arguments) {
  // A bad NEXTOK_SIMD or a bad model is refused now, before the long measurements.
  simd_target();
  const std::optional<Engine> engine =
      arguments.model ? std::optional(open_with_drafter(arguments)) : std::nullopt;
  Figures figures = time_decode_loop();
  std::ranges::move(time_masks(), std::back_inserter(figures));
  if (engine) {
    std::ranges::move(time_speculation(*engine), std::back_inserter(figures));
    cli::log(engine->info().summary);
  }
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_decode(cli::Command& bench) {
  cli::Command command = bench.subcommand("decode", "The token loop, the masks and speculation");
  auto& out = bind_benchmark<DecodeArguments>(command);
  const cli::Flag model =
      command.text("-m,--model", out.model, "MODEL", "Also measure speculation, on this model");
  command.text("--draft", out.draft, "MODEL", "The drafter: lookup or a model [default lookup]")
      .need(model);
  command
      .integer("--threads", out.threads, 1, 512,
               "Threads for the model [default one for each core]")
      .need(model);
}

}  // namespace nextok::bench
