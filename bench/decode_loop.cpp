#include "bench/decode_loop.h"

#include <chrono>
#include <cstddef>
#include <string>
#include <thread>
#include <vector>

#include "bench/made_up_vocabulary.h"
#include "bench/rows.h"
#include "nextok/decode.h"

namespace nextok::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr std::size_t kVocabulary = 49'152;
constexpr std::size_t kLongReply = 100'000;
constexpr std::size_t kWindow = 1000;

// A model that costs nothing: each row is a window that slides over one long peaked row, so the
// best ids change at every step, and in time the reply holds most of the vocabulary.
class FreeModel {
 public:
  FreeModel() {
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

// Its stop strings are often begun, and never finished.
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
          .vocabulary = Vocabulary(made_up_tokens(kVocabulary), thinking_options())};
}

// Each token's time in the loop, beside the time of the same pick made directly just after it.
Figures time_long_reply(FreeModel& model) {
  const DecodeRequest request = request_for(kLongReply + kWindow / 2);
  PickState twin(request);
  Logits row = model.next();
  std::vector<double> totals;
  std::vector<double> own;
  Clock::time_point resumed = Clock::now();
  const auto on_token = [&](Token token, const TokenRecord*) {
    const Microseconds total = Clock::now() - resumed;
    const PickContext context = twin.context(kVocabulary);
    const double pick = microseconds_of([&] { keep(twin.sampler().pick(row, context)); });
    Picked picked = {.token = token};
    twin.advance(picked);
    totals.push_back(total.count());
    own.push_back(total.count() - pick);
    resumed = Clock::now();
  };
  InlineExecutor executor([&](Token) { return row = model.next(); });
  decode(executor, row, request,
         {.on_token = on_token,
          .on_text = [](const TextPiece& piece) { keep(piece); },
          .should_continue = [] { return true; }});

  const auto around = [](const std::vector<double>& times, std::size_t token) {
    Samples samples;
    for (std::size_t i = token - kWindow / 2; i < token + kWindow / 2; ++i) {
      samples.add(times.at(i));
    }
    return samples.median();
  };
  return {{"loop, sampler aside, at token 1,000", around(own, kWindow), "us"},
          {"loop, sampler aside, at token 100,000", around(own, kLongReply), "us"},
          {"loop and sampler, at token 1,000", around(totals, kWindow), "us"},
          {"loop and sampler, at token 100,000", around(totals, kLongReply), "us"}};
}

template <class Kind>
double tokens_per_second(FreeModel& model) {
  constexpr std::size_t kTokens = 100;
  const auto wait = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  const DecodeRequest request = request_for(kTokens);
  Kind executor([&](Token) {
    wait();
    return model.next();
  });
  return kTokens * 1e6 / microseconds_of([&] {
           decode(executor, model.next(), request,
                  {.on_token = [&](Token, const TokenRecord*) { wait(); }});
         });
}

}  // namespace

Figures time_decode_loop(const Progress& progress) {
  FreeModel model;
  progress("a reply of 100,000 tokens");
  Figures figures = time_long_reply(model);
  Samples serial;
  Samples worker;
  for (int round = 0; round < 5; ++round) {
    progress("a 1 ms pass and a 1 ms callback");
    serial.add(tokens_per_second<InlineExecutor>(model));
    worker.add(tokens_per_second<WorkerExecutor>(model));
  }
  figures.push_back({"1 ms pass and 1 ms callback, inline", serial.median(), "tokens/s"});
  figures.push_back({"1 ms pass and 1 ms callback, worker", worker.median(), "tokens/s"});
  figures.push_back({"worker against inline", worker.median() / serial.median(), "x"});
  return figures;
}

}  // namespace nextok::bench
