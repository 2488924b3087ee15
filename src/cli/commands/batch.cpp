#include "nextok/engine/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <iterator>
#include <utility>
#include <variant>

#include "base/hash.h"
#include "cli/batch/input.h"
#include "cli/batch/lines.h"
#include "cli/batch/output.h"
#include "cli/batch/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/shared.h"
#include "nextok/engine/events.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {
namespace {

struct BatchArguments : RequestArguments {
  std::string file;
  std::optional<std::string> output;
};

constexpr std::size_t kBatchParallel = 8;
constexpr std::chrono::milliseconds kBatchPoll(20);  // For Ctrl-C, and for more of a slow pipe.

// Finished requests leave their caches for later prefixes. By default those could fill half of the
// memory. A larger model has larger caches, so its size gives the limit.
std::size_t idle_cache_limit(const Model& model) {
  constexpr std::size_t kLeast = std::size_t{2} << 20U;
  return std::max<std::size_t>(kLeast, std::filesystem::file_size(model.info().file) / 2);
}

// Of the flags for loading, these can change a reply without changing the system fingerprint.
constexpr auto kDecidingFlags = std::to_array<std::string_view>(
    {"context", "full_context", "cache_memory", "draft", "draft_mode", "draft_tokens"});

// A hash of all that decides a reply, apart from its request.
std::uint64_t setup_hash(const Engine& engine, const GivenFlags& loading, const Options& defaults) {
  const std::string model = engine.system_fingerprint(&interrupt_flag())
                                .value_or(engine.model().info().file.filename().string());
  json::Json flags = json::write_given(defaults);
  for (const auto& [flag, values] : loading) {
    if (std::ranges::count(kDecidingFlags, flag.key) != 0) {
      flags[flag.key] = values;
    }
  }
  return base::Hasher()
      .add(model, flags.dump(-1, ' ', false, json::Json::error_handler_t::replace))
      .value();
}

// Refuses flags that would fail every line, and warns of those that have no effect.
void try_batch_flags(const Model& model, const BatchArguments& arguments,
                     const RequestPolicy& policy, std::vector<std::string>& warnings) {
  const Prompt prompt = first_chat_flag(arguments).empty()
                            ? Prompt(std::vector<Token>{0})
                            : Prompt(std::vector<ChatMessage>{{.role = "user", .content = "Hi"}});
  PreparedRequest trial = prepare(model, {.prompts = {prompt}}, policy);
  std::ranges::move(trial.warnings, std::back_inserter(warnings));
  const SamplingSettings& sampling = *trial.request.sampling;
  for (const std::string_view name : idle_settings(sampling)) {
    if (policy.defaults.is_given(name)) {
      warnings.push_back("for a line with no settings, " + idle_warning(sampling, name));
    }
  }
}

// A line's `prompt` is raw, which whoever gives --system may not expect.
void warn_of_chat_flags(const GenerateRequest& request, const Options& defaults, LineNotes& notes) {
  for_each_option_of<ChatOptions>([&](const auto& setting, auto /*field*/) {
    if (defaults.is_given(setting.name) &&
        !std::holds_alternative<JsonValue>(request.prompts.front())) {
      notes.warnings.push_back(fmt::format("{} has no effect: it needs messages, and not a prompt",
                                           OptionFlag{std::string(setting.name)}.name()));
    }
  });
}

// Moves lines from the input through the engine to the output.
class BatchRun {
 public:
  BatchRun(const Engine& engine, RequestPolicy policy, const GivenFlags& loading, BatchInput& input,
           BatchOutput& output)
      : engine_(engine),
        policy_(std::move(policy)),
        setup_hash_(setup_hash(engine, loading, policy_.defaults)),
        input_(input),
        output_(output),
        progress_(input.size()),
        batch_(engine) {}

  void run() {
    resume();
    while (!input_.has_ended() || !pending_.empty()) {
      throw_if_interrupted();
      progress_.show();
      // What is finished is written first, since a kill would lose it.
      if (write_next({})) {
        continue;
      }
      const auto wait = pending_.empty() ? kBatchPoll : std::chrono::milliseconds(0);
      if (const auto line = batch_.has_room() ? input_.next(wait) : std::nullopt) {
        add(*line);
      } else {
        write_next(kBatchPoll);
      }
    }
    output_.finish();
  }

  [[nodiscard]] const BatchProgress& progress() const { return progress_; }

 private:
  struct PendingLine {
    std::string head;
    std::size_t number = 0;
    std::size_t end = 0;
    LineNotes notes = {};
  };

  // How the answer to the next request starts. It ties the output to the input.
  [[nodiscard]] std::string head_of(const BatchLine& line) const {
    return fmt::format(R"({{"index":{},"request_hash":"{:016x}",)", index_,
                       base::Hasher().add(setup_hash_, line.text).value());
  }

  void resume() {
    while (output_.has_earlier_lines()) {
      const std::optional<BatchLine> line = input_.next(kBatchPoll);
      if (!line) {
        if (input_.has_ended()) {
          output_.refuse(
              fmt::format("it has more lines than the {} requests of {}", index_, input_.name()));
        }
        continue;
      }
      const BatchOutput::Found found = output_.skip_line(head_of(*line));
      if (found == BatchOutput::Found::nothing) {
        add(*line);
      } else {
        progress_.count_kept(line->end, found == BatchOutput::Found::error);
        ++index_;
      }
    }
  }

  void add(const BatchLine& line) {
    pending_.push_back({head_of(line), line.number, line.end});
    LineNotes& notes = pending_.back().notes;
    ++index_;
    if (line.error) {
      batch_.add_error(line.error);
      return;
    }
    try {
      GenerateRequest request = read_request_line(line.text, engine_, policy_, notes);
      warn_of_chat_flags(request, policy_.defaults, notes);
      request.cancel = &interrupt_flag();
      PreparedRequest prepared = prepare(engine_.model(), std::move(request), policy_);
      std::ranges::move(prepared.warnings, std::back_inserter(notes.warnings));
      batch_.add(std::move(prepared));
    } catch (const InputError&) {
      batch_.add_error(std::current_exception());
    }
  }

  // A failure that is not the line's fault, such as a lack of memory, ends the run. The next run
  // then tries that line again.
  bool write_next(std::chrono::milliseconds wait) {
    const std::optional<BatchResult> result = batch_.take(wait);
    if (!result) {
      return false;
    }
    PendingLine& line = pending_.front();
    json::Json answer;
    try {
      if (result->error) {
        std::rethrow_exception(result->error);
      }
      answer = result_json(*result, line.notes);
      for (const std::string& warning : line.notes.warnings) {
        progress_.warn(line.number, warning);
      }
      progress_.count_reply(line.end, usage_of(result->replies).completion_tokens);
    } catch (const InputError& error) {
      answer = error_json(error, line.notes);
      progress_.count_error(line.end, line.number, error.what());
    }
    output_.write(line.head + json::dump(answer).substr(1) + "\n");
    pending_.pop_front();
    return true;
  }

  Engine engine_;
  RequestPolicy policy_;
  std::uint64_t setup_hash_;
  BatchInput& input_;
  BatchOutput& output_;
  BatchProgress progress_;
  std::size_t index_ = 0;            // Of the next request.
  std::deque<PendingLine> pending_;  // One for each result that the batch will give.
  Batch batch_;
};

ExitStatus run(const BatchArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  for (const GivenFlags* flags : {&arguments.model.flags, &arguments.options}) {
    for (const auto& [flag, values] : *flags) {
      if (arguments.file == "-" && flag.value_name == "FILE" && values.front() == "-") {
        throw InputError(flag.name() + " cannot read standard input, which has the requests");
      }
    }
  }
  ModelLoader loader(arguments.model);
  RequestPolicy policy = {.defaults = read_options(arguments.options, {}, Source::server)};
  BatchInput input(arguments.file);
  BatchOutput output(arguments.output, input);

  const Model model = loader.open_model();
  try_batch_flags(model, arguments, policy, loader.warnings());
  const Engine engine = loader.open_engine(model, {.parallel = kBatchParallel,
                                                   .idle_cache_bytes = idle_cache_limit(model),
                                                   .full_context = loader.options().context == 0});
  std::ranges::for_each(loader.warnings(), warn);
  policy.context = engine.info().context;

  BatchRun batch(engine, std::move(policy), arguments.model.flags, input, output);
  batch.run();
  log(batch.progress().summary() + " | " + engine.info().summary);
  if (const std::size_t failed = batch.progress().failed(); failed != 0) {
    throw InputError(
        fmt::format("{} of the requests failed, and the output has the error of each", failed));
  }
  return ExitStatus::done;
}

}  // namespace

void add_batch(Command& app) {
  Command command = app.subcommand("batch", "Answer a file of requests, a line of JSON each");
  command.footer(
      "The Request, Chat, Reply and Sampling flags apply where a line does not give that option.");
  auto& out = command.bind<BatchArguments>();
  command
      .text("FILE", out.file, "",
            "Lines with a prompt or messages, or in OpenAI's batch form; - is standard input")
      .require();
  command.text("-o,--output", out.output, "FILE",
               "Write the answers there, and go on from those that it has already");
  add_options<RequestOptions>(command, "Request", out.options);
  add_options<ChatOptions>(command, "Chat", out.options);
  add_model(command, out.model);
  add_reply_settings(command, out.options);
  command.describe("--parallel", fmt::format("Sequences that are decoded in one step [default {}]",
                                             kBatchParallel));
  command.describe("--context", fmt::format("Tokens of each prompt and its reply [default the "
                                            "model's limit, and on llama.cpp at most {}]",
                                            kDefaultContext));
  command.describe("--idle-cache-bytes",
                   "Memory for the prefixes of finished requests [default half the model's size]");
}

}  // namespace nextok::cli
