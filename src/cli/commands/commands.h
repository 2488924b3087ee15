#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags/model_loader.h"
#include "cli/terminal/console.h"
#include "server/transport/access.h"

// Each subcommand is a struct of its arguments and a run() for it. flags/ fills them in.
namespace nextok::cli {

struct PullArguments {
  ModelArguments model;
};

struct ListArguments {
  bool json = false;
};

struct RemoveArguments {
  std::string name;
  std::optional<std::string> weights;
};

// What every subcommand that generates has.
struct RequestArguments {
  ModelArguments model;
  GivenFlags options;
};

struct ChatArguments : RequestArguments {
  std::optional<std::string> prompt;
  bool no_history = false;
};

struct GenerateArguments : RequestArguments {
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::size_t> logprobs;
  std::optional<std::string> dump_logits;
  std::optional<std::string> dump_masks;
  std::optional<std::string> save_state;
  std::optional<std::string> load_state;
  bool raw = false;
  bool json = false;
};

struct CompleteArguments : RequestArguments {
  std::optional<std::string> text;
  std::optional<std::string> text_file;
  std::optional<std::string> suffix;
  std::optional<std::size_t> candidates;
  std::optional<std::size_t> logprobs;
  double min_confidence = 0;
  bool interactive = false;
  bool json = false;
};

inline constexpr int kDefaultPort = 8080;
inline constexpr int kDefaultGrace = 5;  // Docker kills after 10 seconds.

struct ServeArguments : RequestArguments {
  std::string host = "127.0.0.1";
  std::optional<int> port;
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
  GivenFlags fields;  // The settings, and the other keys of a request.
};

ExitStatus run(const ChatArguments& arguments);
ExitStatus run(const CompleteArguments& arguments);
ExitStatus run(const ListArguments& arguments);
ExitStatus run(const PullArguments& arguments);
ExitStatus run(const RemoveArguments& arguments);
ExitStatus run(const GenerateArguments& arguments);
ExitStatus run(const SampleArguments& arguments);
ExitStatus run(const ServeArguments& arguments);

// If the command line's subcommand is `bench`, replaces this process with nextok-bench, which must
// be in the same folder as this program. Throws Error if it cannot be started.
void exec_if_bench(int argc, const char* const* argv);

// Reads the files that the flags name, and refuses all that can be without a model.
Options read_options(const GivenFlags& flags, std::optional<std::size_t> logprobs = {},
                     Source source = Source::request);

// The name of a flag that was given and needs a chat template, or nothing.
std::string first_chat_flag(const RequestArguments& arguments);

struct NamedFile {
  std::string flag;
  std::string path;
};

void log_reply_format(const Model& model);

// What `score` and `batch` share with `generate`: its prompt, and a message's keys in its JSON.
void check_raw(const GenerateArguments& arguments);  // Refuses --raw beside a chat's flag.
std::string read_prompt(const GenerateArguments& arguments);
Prompt to_prompt(const GenerateArguments& arguments, const Model& model, std::string text,
                 std::vector<std::string>& warnings);
void add_message(const ChatMessage& message, json::Json& report);

// These two subcommands declare their own flags.
class Command;
void add_batch(Command& app);
void add_score(Command& app);

// The text files that the command line has `generate` read.
std::vector<NamedFile> input_files(const GenerateArguments& arguments);

// Throws InputError if a file that `generate` would write is one that it reads, or writes for
// another purpose, under whatever name. Only a state may be saved over the one that was loaded.
void check_output_files(const GenerateArguments& arguments, const std::filesystem::path& gguf);

// Runs the subcommand that a command line names. Throws InputError for a bad one.
ExitStatus run_command_line(int argc, const char* const* argv);

}  // namespace nextok::cli
