#include "bench/engine/keystrokes.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/timing.h"
#include "nextok/engine/complete.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kKeystrokes = 40;
constexpr std::size_t kCandidateRounds = 10;
constexpr std::size_t kRestores = 3;
constexpr std::int64_t kStepsTimed = 6;

double milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

// The text as it stands at each keystroke after its first `depth` tokens.
std::vector<std::string_view> keystrokes_after(const Engine& engine, std::string_view text,
                                               std::size_t depth) {
  const std::vector<Token> tokens = engine.tokenize(text);
  std::size_t size = 0;
  for (std::size_t index = 0; index < std::min(depth, tokens.size()); ++index) {
    size += engine.vocabulary().text(tokens[index]).size();
  }
  if (size + kKeystrokes >= text.size()) {
    throw InputError(fmt::format("the text has {} tokens, and {} are needed, and then {} bytes",
                                 tokens.size(), depth, kKeystrokes + 1));
  }
  std::vector<std::string_view> keystrokes;
  for (std::size_t typed = 0; typed <= kKeystrokes; ++typed) {
    keystrokes.push_back(text.substr(0, size + typed));
  }
  return keystrokes;
}

// Milliseconds.
struct Latency {
  double first_token = 0;  // From the call, so it includes tokenizing and healing.
  double first_text = 0;   // Later than that if the first token only repeats what was typed.
  double step = 0;         // One plain decoding step of the same call.
};

Latency time_keystroke(const Engine& engine, std::string_view text) {
  const CompleteOptions options = {
      .sampling = SamplingSettings(),
      .settings = {.max_tokens = 1 + kStepsTimed, .ignore_eos = true, .token_healing = true},
      .draft = DraftOptions{.source = DraftSource::none}};
  std::optional<double> first_token;
  std::optional<double> first_text;
  const Clock::time_point start = Clock::now();
  const Completion completion = complete(engine, text, options, [&](const Step& step) {
    const double now = milliseconds(Clock::now() - start);
    first_token = first_token.value_or(now);
    first_text = step.text.empty() ? first_text : first_text.value_or(now);
    return true;
  });
  const double whole = milliseconds(Clock::now() - start);
  const Reply& reply = completion.candidates.front().reply;
  return {.first_token = first_token.value_or(whole),
          .first_text = first_text.value_or(whole),
          .step = milliseconds(reply.decode_time) /
                  static_cast<double>(kStepsTimed + reply.replayed_tokens)};
}

void time_typing(const Engine& engine, std::span<const std::string_view> keystrokes,
                 Figures& figures) {
  Samples first_token;
  Samples first_text;
  Samples step;
  Samples tokenizing;
  for (const std::string_view text : keystrokes) {
    const Latency latency = time_keystroke(engine, text);
    first_token.add(latency.first_token);
    first_text.add(latency.first_text);
    step.add(latency.step);
    tokenizing.add(microseconds_of([&] { do_not_optimize(engine.tokenize(text)); }) / 1000);
  }
  Samples deletion;
  for (std::size_t left = keystrokes.size() - 1; left != 0; --left) {
    deletion.add(time_keystroke(engine, keystrokes[left - 1]).first_token);
  }
  figures.insert(figures.end(),
                 {{"decode step", step.median(), "ms"},
                  {"tokenizing the whole text", tokenizing.median(), "ms"},
                  {"keystroke, first token", first_token.median(), "ms"},
                  {"keystroke, first new text", first_text.median(), "ms"},
                  {"keystroke against a decode step", first_token.median() / step.median(), "x"},
                  {"deletion, first token", deletion.median(), "ms"},
                  {"deletion against a decode step", deletion.median() / step.median(), "x"}});
}

// Times whole calls for one candidate and for four, with the text already cached.
void time_candidates(const Engine& engine, std::span<const std::string_view> keystrokes,
                     const std::string& name, const DecodeSettings& settings, Figures& figures) {
  Samples one;
  Samples four;
  Samples found;
  for (std::size_t round = 0; round < kCandidateRounds; ++round) {
    const std::string_view text = keystrokes[round * keystrokes.size() / kCandidateRounds];
    CompleteOptions options = {.sampling = SamplingSettings(), .settings = settings};
    std::size_t count = 0;
    const auto call = [&] { count = complete(engine, text, options).candidates.size(); };
    one.add(microseconds_of(call) / 1000);
    options.candidates = 4;
    four.add(microseconds_of(call) / 1000);
    found.add(static_cast<double>(count));
  }
  figures.insert(figures.end(), {{name + ", one candidate", one.median(), "ms"},
                                 {name + ", four candidates", four.median(), "ms"},
                                 {name + ", distinct", found.mean(), "of 4"},
                                 {name + ", four against one", four.median() / one.median(), "x"}});
}

class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile(ScratchFile&&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ScratchFile& operator=(ScratchFile&&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("nextok-bench-{}.state", getpid());
};

// The first token of a new engine, with an empty cache and after restoring a snapshot that is one
// keystroke old. Loading the model is not timed.
void time_restores(EngineFactory& engines, const ScratchFile& snapshot, std::string_view text,
                   Figures& figures) {
  Samples cold;
  Samples restored;
  for (std::size_t round = 0; round < kRestores; ++round) {
    cold.add(time_keystroke(engines.open(), text).first_token);
    const Engine engine = engines.open();
    const double reading = microseconds_of([&] { engine.sequence().restore(snapshot.path()); });
    restored.add(reading / 1000 + time_keystroke(engine, text).first_token);
  }
  figures.insert(figures.end(),
                 {{"cold, first token", cold.median(), "ms"},
                  {"restore from a file, first token", restored.median(), "ms"},
                  {"cold against a restore", cold.median() / restored.median(), "x"}});
}

}  // namespace

Figures time_keystrokes(EngineFactory& engines, std::string_view text, std::size_t depth) {
  Figures figures;
  const ScratchFile snapshot;
  std::vector<std::string_view> keystrokes;
  {
    const Engine engine = engines.open();
    keystrokes = keystrokes_after(engine, text, depth);
    show_progress("keystrokes");
    {
      Sequence sequence = engine.sequence();
      sequence.feed({.prompt = engine.tokenize(keystrokes.front()), .settings = {.max_tokens = 0}});
      sequence.save(snapshot.path());
    }
    time_typing(engine, std::span(keystrokes).subspan(1), figures);
    show_progress("candidates");
    time_candidates(engine, keystrokes, "16 tokens",
                    {.max_tokens = 16, .ignore_eos = true, .token_healing = true}, figures);
    // These lines differ in length, so four candidates take as long as the longest.
    time_candidates(engine, keystrokes, "whole line", CompleteOptions().settings, figures);
  }
  show_progress("restores");
  time_restores(engines, snapshot, keystrokes[1], figures);
  return figures;
}

}  // namespace nextok::bench
