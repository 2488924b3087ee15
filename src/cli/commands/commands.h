#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags/setting_flags.h"
#include "cli/terminal/console.h"
#include "model/source.h"
#include "nextok/decode/drafter.h"
#include "runtime/runtime.h"
#include "server/access.h"

// Each subcommand is a struct of its arguments and a run() for it. flags/ fills them in.
namespace nextok::cli {

struct PullArguments {
  std::string model{model::kDefaultModel};
  std::optional<model::WeightType> weights;
};

// What applies wherever a model runs.
struct ModelArguments {
  PullArguments source;
  std::string runtime = runtime::Options().runtime;
  std::string kv = runtime::Options().kv;
  std::optional<std::size_t> threads;
  std::optional<std::size_t> context;
  std::optional<std::string> cache_memory;
  std::optional<int> gpu_layers;
  std::optional<std::string> draft;
  std::optional<std::size_t> draft_tokens;
  std::optional<DraftMode> draft_mode;
};

// What applies wherever a chat template is used.
struct TemplateArguments {
  std::optional<std::string> file;
  std::optional<std::string> kwargs;
  std::optional<std::int64_t> reasoning_budget;
  std::optional<std::string> reasoning_effort;
};

struct ChatArguments {
  ModelArguments model;
  TemplateArguments chat;
  std::vector<GivenFlag> settings;
  std::optional<std::string> system;
};

struct GenerateArguments {
  ModelArguments model;
  TemplateArguments chat;
  std::vector<GivenFlag> settings;
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> system;
  std::optional<std::size_t> logprobs;
  std::optional<std::string> dump_logits;
  std::optional<std::string> dump_masks;
  std::optional<std::string> save_state;
  std::optional<std::string> load_state;
  std::optional<std::string> json_schema;
  std::optional<std::string> grammar;
  bool allow_unenforced = false;
  bool raw = false;
  bool json = false;
};

struct CompleteArguments {
  ModelArguments model;
  std::vector<GivenFlag> settings;
  std::optional<std::string> text;
  std::optional<std::string> text_file;
  std::optional<std::string> suffix;
  std::optional<std::size_t> candidates;
  std::optional<std::size_t> logprobs;
  double min_confidence = 0;
  bool keep_end = false;
  bool interactive = false;
  bool json = false;
};

inline constexpr int kDefaultPort = 8080;
inline constexpr int kDefaultGrace = 5;  // Docker kills after 10 seconds.

struct ServeArguments {
  ModelArguments model;
  TemplateArguments chat;
  std::vector<GivenFlag> settings;
  std::string host = "127.0.0.1";
  std::optional<int> port;
  std::optional<std::size_t> parallel;
  std::optional<std::size_t> queue;
  std::optional<int> grace;
  std::optional<std::string> alias;
  std::optional<std::string> state_dir;
  server::AccessOptions access;
  bool no_auth = false;
  bool log_requests = false;
};

struct SampleArguments {
  std::string logits;
  std::optional<std::string> masks;
  std::optional<std::string> requests;
  std::vector<GivenFlag> fields;  // The settings, and the other keys of a request.
};

ExitStatus run(const ChatArguments& arguments);
ExitStatus run(const CompleteArguments& arguments);
ExitStatus run(const PullArguments& arguments);
ExitStatus run(const GenerateArguments& arguments);
ExitStatus run(const SampleArguments& arguments);
ExitStatus run(const ServeArguments& arguments);

// If the command line's subcommand is `bench`, replaces this process with nextok-bench, which must
// be in the same folder as this program. Throws Error if it cannot be started.
void exec_if_bench(int argc, const char* const* argv);

// Runs the subcommand that a command line names. Throws InputError for a bad one.
ExitStatus run_command_line(int argc, const char* const* argv);

}  // namespace nextok::cli
