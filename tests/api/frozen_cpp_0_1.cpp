// A program written against the C++ headers of release 0.1. Its argument is a tiny model.

#include <nextok/decode.h>
#include <nextok/engine.h>
#include <nextok/kv.h>
#include <nextok/llama_sampler.h>
#include <nextok/sampling.h>

#include <array>
#include <iostream>

#define NEED(...)                                               \
  if (!(__VA_ARGS__)) {                                         \
    throw std::logic_error("line " + std::to_string(__LINE__)); \
  }

namespace {

using namespace nextok;

const std::vector<float> kRow = {1, 3, 3, -2, 2.5F, 0};
const std::vector<Token> kPicks = {2, 5, 4, 2};
const SamplingSettings kSettings = {.temperature = 1, .frequency_penalty = 0.5, .seed = 42};

void use_sampling() {
  const Sampler sampler(kSettings);
  History history(sampler.settings());
  Logprobs raw;
  for (const Token wanted : kPicks) {
    history.push(sampler.pick(kRow, {.history = &history}, {.raw = &raw, .alternatives = 2}));
    NEED(history.reply().back() == wanted && raw.top.size() == 2 && raw.logprob < 0);
  }
  const std::array<std::uint32_t, mask_words(6)> mask = {1U << 3U};
  const BatchRow row = {&sampler, kRow, {.position = 0, .choice = 1, .mask = mask}};
  BatchPick pick;
  pick_batch({&row, 1}, {&pick, 1});
  NEED(pick.token == 3 && !pick.error && sampler.survivors(kRow).size() == 6);
  try {
    validate(SamplingSettings{.top_p = 2});
    NEED(false);
  } catch (const SettingError& error) {
    const Error& base = static_cast<const InputError&>(error);
    NEED(std::string_view(base.what()).starts_with("top_p"));
  }
}

void use_llama_sampler() {
  llama_sampler* sampler = llama::new_sampler(6, kSettings);
  llama::set_prompt(sampler, {});
  NEED(llama::sample(sampler, kRow) == kPicks[0] && llama::seed(sampler) == 42);
  llama::check(sampler);
  llama_sampler_free(sampler);
}

class OnlyZero final : public Constraint {
  void restrict(const ReplySoFar&, AllowedTokens& allowed) override {
    allowed.keep_only(std::array<Token, 1>{0});
  }
};

void use_decode() {
  const std::vector<TokenInfo> words = {{"a"}, {"b"}, {"c"}, {"d"}, {"e"}, {"f", TokenKind::text}};
  DecodeRequest request = {
      .sampling = kSettings, .settings = {.max_tokens = 4}, .vocabulary = Vocabulary(words)};
  const Forward forward = [](Token) { return Logits(kRow); };
  InlineExecutor at_once(forward);
  WorkerExecutor worker(forward);
  std::string text;
  const DecodeResult result =
      decode(at_once, kRow, request, {.on_text = [&](const TextPiece& p) { text += p.text; }});
  NEED(result.tokens == kPicks && text == "cfec" && result.finish_reason == FinishReason::length);
  NEED(decode(worker, kRow, request).text == text);
  NEED(decode_stateful(forward, kRow, request) == kPicks);

  request.constraints = {std::make_shared<OnlyZero>()};
  Generation generation(request, {}, {.drafter = lookup_drafter(), .mode = DraftMode::match});
  while (!generation.finished()) {
    generation.step(std::vector<Logits>(generation.draft().size() + 1, kRow));
  }
  NEED(generation.finish().text == "aaaa");

  TextStream stream(request.vocabulary, {.region = Region::visible});
  NEED(stream.push(1)[0].text == "b" && stream.flush().empty() && !stream.stopped());
}

void use_kv() {
  const std::vector<float> ones(64, 1);
  std::vector<float> output(64);
  kv::HostCache cache({.heads = 1, .head_size = 64, .type = kv::Type::f16});
  cache.append({ones.data(), {1, 1, 64}}, {ones.data(), {1, 1, 64}});
  kv::attend({&cache, {ones.data(), {1, 1, 64}}, {output.data(), {1, 1, 64}}});
  const std::unique_ptr<kv::Cache> fork = cache.fork();
  cache.trim(0);
  NEED(output[0] > 0.99F && fork->offset() == 1 && cache.offset() == 0);
}

void use_engine(const char* model) {
  const Engine engine(model, {.runtime = "native", .threads = 1, .context = 128, .parallel = 2});
  Request request = engine.request("a b", {.add_bos = true, .parse_special = false});
  request.sampling = kSettings;
  request.settings = {.max_tokens = 6, .ignore_eos = true, .logprob_level = LogprobLevel::tokens};
  request.draft = DraftOptions{.source = DraftSource::none};
  request.keep_end = true;
  NEED(engine.prefill(request).prompt_tokens == request.prompt.size());
  std::string text;
  const Reply reply = engine.generate(request, [&](const Step& step) {
    text += step.text;
    return step.record->raw.logprob <= 0;
  });
  NEED(text == reply.text && reply.cached_tokens > 0 && reply.logprobs->count == 6);
  NEED(engine.generate(request, 2).size() == 2 && engine.counters().generated_tokens == 18);

  Sequence sequence = engine.sequence();
  sequence.feed(request);
  NEED(sequence.next()->token == reply.tokens[0]);
  Sequence fork = sequence.fork();
  fork.restore(sequence.save());
  sequence.trim(sequence.tokens().size() - 1);
  NEED(fork.run().tokens == reply.tokens && sequence.finish().tokens.empty());

  const Completion completion = complete(engine, "a b", {.candidates = 1, .keep_end = true});
  NEED(completion.text() == completion.candidates.at(0).text && engine.info().context == 128);
}

}  // namespace

int main(int argc, char** argv) try {
  NEED(argc == 2);
  use_sampling();
  use_llama_sampler();
  use_decode();
  use_kv();
  use_engine(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
