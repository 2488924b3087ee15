// The one file that includes CLI11, which is slow to compile.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <charconv>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <sstream>

#include "base/stateful_samplers.h"
#include "cli/commands.h"
#include "engine/prompt.h"
#include "nextok/engine/complete.h"
#include "server/options.h"

namespace nextok::cli {
namespace {

using Action = std::function<ExitStatus()>;

constexpr int kMost = std::numeric_limits<int>::max();

// CLI11's own conversion would read 010 as octal, and names no range when it refuses.
template <class Integer>
CLI::Option* add_integer(CLI::App& command, const std::string& name, std::optional<Integer>& out,
                         int least, int most, const std::string& help) {
  const auto read = [=, &out](const std::string& text) {
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
      throw InputError(
          fmt::format("{} must be an integer from {} to {}, not \"{}\"", name, least, most, text));
    }
    out = static_cast<Integer>(value);
  };
  return command.add_option_function<std::string>(name, read, help)->type_name("N");
}

// Unlike CLI11's conversion to an optional, this tells an empty value from none.
CLI::Option* add_text(CLI::App& command, const std::string& name, std::optional<std::string>& out,
                      const std::string& value_name, const std::string& help) {
  const auto read = [&out](const std::string& text) { out = text; };
  return command.add_option_function<std::string>(name, read, help)->type_name(value_name);
}

CLI::Option* add_choice(CLI::App& command, const std::string& name, std::string& out,
                        std::span<const std::string_view> choices, const std::string& help) {
  return command.add_option(name, out, fmt::format("{} [default {}]", help, out))
      ->check(CLI::IsMember(std::vector<std::string>(choices.begin(), choices.end())));
}

CLI::Option* add_flag(CLI::App& command, const SettingFlag& flag, std::vector<GivenFlag>& out) {
  const auto keep = [flag, &out](const CLI::results_t& values) {
    out.push_back({flag, values});
    return true;
  };
  CLI::Option* option = command.add_option(flag.name(), keep, flag.help);
  option->type_name(flag.value_name)->take_all();
  if (flag.form == FlagForm::toggle) {
    option->expected(0);
  } else if (flag.form == FlagForm::list || flag.form == FlagForm::pairs) {
    option->delimiter(',');
  }
  return option;
}

void add_settings(CLI::App& command, std::vector<GivenFlag>& out) {
  for (const SettingFlag& flag : sampling_flags()) {
    add_flag(command, flag, out)->group("Sampling");
  }
  // Left out of the help: they are there to be refused with the reason.
  for (const base::StatefulKey& key : base::kStatefulKeys) {
    add_flag(command, {.key = std::string(key.name), .value_name = "X"}, out)->group("");
  }
}

void add_reply_settings(CLI::App& command, std::vector<GivenFlag>& out) {
  for (const SettingFlag& flag : decode_flags()) {
    add_flag(command, flag, out)->group("Reply");
  }
  add_settings(command, out);
}

void add_source(CLI::App& command, const std::string& names, PullArguments& out) {
  static const std::map<std::string, model::WeightType> kTypes{{"q8_0", model::WeightType::q8_0},
                                                               {"f16", model::WeightType::f16},
                                                               {"f32", model::WeightType::f32}};
  command
      .add_option(names, out.model,
                  "A GGUF file, a folder with a safetensors checkpoint, or on the Hugging Face "
                  "hub owner/name or owner/name:file.gguf [default " +
                      out.model + "]")
      ->type_name("MODEL")
      ->group("Model");
  command
      .add_option_function<std::string>(
          "--weights", [&out](const std::string& name) { out.weights = kTypes.at(name); },
          "The type to import a safetensors checkpoint in [default q8_0]")
      ->check(CLI::IsMember(kTypes).description(""))
      ->type_name("q8_0|f16|f32")
      ->group("Model");
}

void add_model(CLI::App& command, ModelArguments& out) {
  add_source(command, "-m,--model", out.source);
  for (CLI::Option* option :
       {add_choice(command, "--runtime", out.runtime, runtime::kRuntimes,
                   "What runs the model; auto is native where it can be"),
        add_choice(command, "--kv", out.kv, runtime::kCacheTypes,
                   "How the cache stores keys and values; the affine types need the native "
                   "runtime, and q8_0 and q4_0 llamacpp"),
        add_integer(command, "--threads", out.threads, 1, 512,
                    "Threads for the model [default one for each core]"),
        add_integer(command, "--context", out.context, 1, kMost,
                    fmt::format("Tokens of prompt and reply together [default {}, or more if they "
                                "need it, within the model's limit]",
                                engine::kDefaultContext)),
        add_integer(command, "--gpu-layers", out.gpu_layers, -1, kMost,
                    "Layers to run on a GPU; -1 is all [default llama.cpp's choice]")}) {
    option->group("Model");
  }
}

// For the commands that run on the engine.
void add_drafts(CLI::App& command, ModelArguments& out) {
  static const std::map<std::string, DraftMode> kModes{{"match", DraftMode::match},
                                                       {"coupled", DraftMode::coupled},
                                                       {"rejection", DraftMode::rejection}};
  for (CLI::Option* option :
       {add_text(command, "--draft", out.draft, "none|lookup|MODEL",
                 "What guesses the next tokens, for the model to check several at once [default "
                 "by the runtime]"),
        add_integer(command, "--draft-tokens", out.draft_tokens, 1, kMostDraftTokens,
                    fmt::format("The most drafts a step [default {}]", Speculation().tokens)),
        command
            .add_option_function<std::string>(
                "--draft-mode",
                [&out](const std::string& name) { out.draft_mode = kModes.at(name); },
                "How drafts are made and checked; only rejection changes the text [default match]")
            ->check(CLI::IsMember(kModes))}) {
    option->group("Model");
  }
}

void add_template(CLI::App& command, TemplateArguments& out) {
  for (CLI::Option* option :
       {add_text(command, "--chat-template", out.file, "FILE",
                 "A Jinja template to use instead of the model's"),
        add_text(command, "--chat-template-kwargs", out.kwargs, "JSON",
                 "An object of variables for the template"),
        add_integer(command, "--reasoning-budget", out.reasoning_budget, -1, kMost,
                    "Close the reasoning after this many tokens [default -1, no limit]"),
        add_text(command, "--reasoning-effort", out.reasoning_effort, "LEVEL",
                 "none turns thinking off; others, such as low and high, go to the template")}) {
    option->group("Chat");
  }
}

// The arguments of a new subcommand, which sets `action` to run them if the command line names it.
template <class Arguments>
Arguments& bind_arguments(CLI::App& command, Action& action) {
  const auto arguments = std::make_shared<Arguments>();
  command.callback([arguments, &action] { action = [arguments] { return run(*arguments); }; });
  return *arguments;
}

void add_generate(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("generate", "Stream a model's reply to a prompt");
  auto& out = bind_arguments<GenerateArguments>(command, action);
  CLI::Option* prompt =
      add_text(command, "PROMPT", out.prompt, "", "The prompt [default standard input]");
  add_text(command, "--prompt-file", out.prompt_file, "FILE", "Read the prompt from a file")
      ->excludes(prompt);
  CLI::Option* raw =
      command.add_flag("--raw", out.raw, "Continue the prompt as it is, with no chat template");
  add_text(command, "--system", out.system, "TEXT", "A system message")->excludes(raw);
  add_integer(command, "--logprobs", out.logprobs, 0, 20,
              "Colour or list each token's logprob, with the best N tokens; short for "
              "--logprob-level tokens --top-logprobs N");
  add_text(command, "--dump-logits", out.dump_logits, "FILE",
           "Save the row that each token was drawn from, as .npy");
  add_text(command, "--dump-masks", out.dump_masks, "FILE",
           "Save the tokens that each row allowed, as .npy of packed bits");
  add_text(command, "--save-state", out.save_state, "FILE",
           "Save a snapshot of the prompt, the reply and their cache");
  add_text(command, "--load-state", out.load_state, "FILE",
           "Evaluate only what the prompt does not share with this snapshot");
  CLI::Option* schema = add_text(command, "--json-schema", out.json_schema, "FILE",
                                 "Hold the answer to this JSON schema");
  add_text(command, "--grammar", out.grammar, "FILE", "Hold the answer to this GBNF grammar")
      ->excludes(schema);
  command.add_flag("--json", out.json, "Print one JSON object at the end, instead of streaming");
  add_template(command, out.chat);
  add_model(command, out.model);
  add_drafts(command, out.model);
  add_reply_settings(command, out.settings);
}

void add_chat(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("chat", "A conversation in the terminal");
  command.footer(
      "A line is a message, unless it ends in a backslash. /clear starts again, Ctrl-C stops a "
      "reply, and Ctrl-D ends.");
  auto& out = bind_arguments<ChatArguments>(command, action);
  add_text(command, "--system", out.system, "TEXT", "A system message");
  add_template(command, out.chat);
  add_model(command, out.model);
  add_drafts(command, out.model);
  add_reply_settings(command, out.settings);
}

void add_complete(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("complete", "Autocomplete: the rest of a typed line");
  command.footer(
      "--token-healing and --stop-at-line-break are on here; turn one off as in "
      "--token-healing=false.");
  auto& out = bind_arguments<CompleteArguments>(command, action);
  CLI::Option* text =
      add_text(command, "TEXT", out.text, "", "The text before the caret [default standard input]");
  add_text(command, "--text-file", out.text_file, "FILE", "Read the text from a file")
      ->excludes(text);
  add_text(command, "--suffix", out.suffix, "TEXT",
           "The text after the caret, for a model with fill-in-the-middle tokens");
  add_integer(command, "--candidates", out.candidates, 1, kMostCandidates,
              "The most completions to give, the most confident first [default 1]");
  command
      .add_option("--min-confidence", out.min_confidence,
                  "Withhold a completion whose geometric-mean probability is lower [0 to 1; "
                  "default 0]")
      ->check(CLI::Number.description(""))
      ->type_name("X");
  command.add_flag("--keep-end", out.keep_end,
                   "Drop the start of a text that is too long for the context");
  add_integer(command, "--logprobs", out.logprobs, 0, 20,
              "List each token's logprob, with the best N tokens");
  CLI::Option* json = command.add_flag("--json", out.json, "Print one JSON object");
  command
      .add_flag("-i,--interactive", out.interactive,
                "Show ghost text as you type; Tab accepts it, and Ctrl-D ends")
      ->excludes(json);
  add_model(command, out.model);
  add_drafts(command, out.model);
  add_reply_settings(command, out.settings);
  command.get_option("--max-tokens")
      ->description(fmt::format("The most tokens in a completion; -1 is no limit [default {}]",
                                CompleteOptions().settings.max_tokens));
}

void add_sample(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("sample", "Pick tokens from logits in a .npy file");
  command.footer(
      "Without --requests, the rows are the steps of one generation: each pick joins the reply. "
      "With it, the flags are defaults for every request.");
  auto& out = bind_arguments<SampleArguments>(command, action);
  command.add_option("LOGITS", out.logits, "One row or many, of float32 or float16")
      ->type_name("")
      ->required();
  add_text(command, "--masks", out.masks, "FILE",
           "The allowed tokens as .npy of 32-bit words: a row for each row, or one for all");
  add_text(command, "--requests", out.requests, "FILE",
           "Answer each line of JSON with one line; - is standard input");
  for (const SettingFlag& flag : std::vector<SettingFlag>{
           {"prompt_tokens", FlagForm::list, "ID,...", "The prompt, for penalties and position"},
           {"reply_tokens", FlagForm::list, "ID,...", "The reply so far"},
           {"position", FlagForm::single, "N", "Of the first pick [default the tokens before it]"},
           {"choice", FlagForm::single, "N", "Which of a request's completions [default 0]"},
           {"logprobs", FlagForm::single, "N", "Report the raw logprob, and the best N tokens"}}) {
    add_flag(command, flag, out.fields);
  }
  add_settings(command, out.fields);
}

void add_serve(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("serve", "Serve a model over OpenAI's HTTP API");
  command.footer("The Reply and Sampling flags apply where a request does not give the setting.");
  auto& out = bind_arguments<ServeArguments>(command, action);
  command.add_option("--host", out.host, "The address to listen on [default " + out.host + "]");
  add_integer(command, "--port", out.port, 0, 65535,
              fmt::format("0 is any that is free [default {}]", kDefaultPort));
  add_integer(command, "--parallel", out.parallel, 1, 256,
              fmt::format("Sequences decoded at once [default {}]", EngineOptions().parallel));
  add_integer(command, "--queue", out.queue, 0, 2048,
              fmt::format("Requests that may wait beyond those; more get a 429 [default {}]",
                          server::ServerOptions().queue));
  add_integer(command, "--grace", out.grace, 0, 3600,
              fmt::format("Seconds to finish requests after SIGTERM [default {}]", kDefaultGrace));
  add_text(command, "--alias", out.alias, "NAME", "The model's name in responses");
  add_text(command, "--state-dir", out.state_dir, "FOLDER", "Where the /state routes keep states");
  add_text(command, "--api-key", out.access.api_key, "KEY",
           "The bearer token that clients must send [default $NEXTOK_API_KEY]");
  command.add_option("--allowed-host", out.access.allowed_hosts, "More names that Host may have");
  command.add_option("--allow-origin", out.access.allowed_origins,
                     "Origins whose web pages may call the server, or *");
  command.add_flag("--log-requests", out.log_requests, "Log each route, status and time");
  add_template(command, out.chat);
  add_model(command, out.model);
  add_drafts(command, out.model);
  add_reply_settings(command, out.settings);
  command.get_option("--context")
      ->description(fmt::format("Tokens of each prompt and its reply [default {}, within the "
                                "model's limit]",
                                engine::kDefaultContext));
}

void add_pull(CLI::App& app, Action& action) {
  CLI::App& command =
      *app.add_subcommand("pull", "Download and import a model, and print its GGUF's path");
  add_source(command, "MODEL,-m,--model", bind_arguments<PullArguments>(command, action));
}

// The arguments of a new benchmark, which has --json.
template <class Arguments>
Arguments& bind_benchmark(CLI::App& command, Action& action) {
  auto& out = bind_arguments<Arguments>(command, action);
  command.add_flag("--json", out.json, "Print JSON instead of a table");
  return out;
}

void add_bench_runtime(CLI::App& bench, Action& action) {
  CLI::App& command = *bench.add_subcommand("runtime", "Time a model's steps of each shape");
  auto& out = bind_benchmark<BenchRuntimeArguments>(command, action);
  add_integer(command, "--depth", out.depth, 1, kMost,
              "Tokens before the step of decode_deep [default 4000]");
  add_model(command, out.model);
  command.remove_option(command.get_option("--context"));  // Each case has its own.
}

void add_bench_kv(CLI::App& bench, Action& action) {
  CLI::App& command =
      *bench.add_subcommand("kv", "What each cache type costs on a model and a text");
  auto& out = bind_benchmark<BenchKvArguments>(command, action);
  command.add_option("--text", out.text, "The text to predict; - is standard input")
      ->type_name("FILE")
      ->required();
  add_integer(command, "--tokens", out.tokens, 1, kMost,
              fmt::format("The most tokens to predict [default {}]", kBenchKvTokens));
  add_model(command, out.model);
  command.remove_option(command.get_option("--kv"));
  command.remove_option(command.get_option("--gpu-layers"));  // Each type would copy the weights.
  command.get_option("--runtime")->description("Whose cache types to measure [default auto: both]");
  command.get_option("--context")
      ->description(
          fmt::format("Tokens in each window of the text [default {}, within the model's limit]",
                      kBenchKvTokens));
}

void add_bench_complete(CLI::App& bench, Action& action) {
  CLI::App& command =
      *bench.add_subcommand("complete", "Autocomplete: words finished, and the wait for each key");
  auto& out = bind_benchmark<BenchCompleteArguments>(command, action);
  command.add_option("--text", out.text, "Ordinary prose")->type_name("FILE")->required();
  add_integer(command, "--words", out.words, 0, kMost,
              fmt::format("Words to cut and finish; 0 skips them [default {}]", kBenchWords));
  add_integer(command, "--depth", out.depth, 0, kMost,
              fmt::format("Tokens before the timed keys; 0 skips them [default {}]", kBenchDepth));
  add_model(command, out.model);
  add_drafts(command, out.model);
}

void add_bench_engine(CLI::App& bench, Action& action) {
  CLI::App& command = *bench.add_subcommand("engine", "Throughput for several clients at once");
  auto& out = bind_benchmark<BenchEngineArguments>(command, action);
  command
      .add_option("--requests", out.requests,
                  "Lines of JSON, each with a prompt and settings; - is standard input")
      ->type_name("FILE")
      ->required();
  add_integer(command, "--clients", out.clients, 1, 256,
              fmt::format("Requests in flight, and slots [default {}]", kBenchClients));
  add_model(command, out.model);
  add_drafts(command, out.model);
}

void add_bench_decode(CLI::App& bench, Action& action) {
  CLI::App& command = *bench.add_subcommand("decode", "The token loop, the masks and speculation");
  auto& out = bind_benchmark<BenchDecodeArguments>(command, action);
  CLI::Option* model = add_text(command, "-m,--model", out.model, "MODEL",
                                "Also measure speculation, on this model");
  add_text(command, "--draft", out.draft, "MODEL",
           "The drafter: lookup or a model [default lookup]")
      ->needs(model);
  add_integer(command, "--threads", out.threads, 1, 512,
              "Threads for the model [default one for each core]")
      ->needs(model);
}

void add_bench_grammar(CLI::App& bench, Action& action) {
  CLI::App& command =
      *bench.add_subcommand("grammar", "The rate of decoding under a JSON schema, and without");
  add_model(command, bind_benchmark<BenchGrammarArguments>(command, action).model);
}

void add_bench(CLI::App& app, Action& action) {
  CLI::App& bench = *app.add_subcommand("bench", "Measure speed on this machine");
  bench.require_subcommand(1);

  CLI::App& sampler =
      *bench.add_subcommand("sampler", "A pick, beside one vector pass and llama.cpp");
  add_text(sampler, "-m,--model", bind_benchmark<BenchSamplerArguments>(sampler, action).model,
           "MODEL", "Also measure on this model's rows");

  CLI::App& llama =
      *bench.add_subcommand("llama", "The sampler for llama.cpp apps, beside the stock chain");
  add_text(llama, "-m,--model", bind_benchmark<BenchLlamaArguments>(llama, action).model, "MODEL",
           "Measure on this model's rows and llama_context, in place of made-up rows");

  add_bench_decode(bench, action);
  add_bench_runtime(bench, action);
  add_bench_kv(bench, action);
  add_bench_complete(bench, action);
  add_bench_engine(bench, action);
  add_bench_grammar(bench, action);
}

// Every subcommand, in the order of the help.
constexpr std::array kSubcommands{add_generate, add_chat, add_complete, add_sample,
                                  add_serve,    add_pull, add_bench};

}  // namespace

ExitStatus run_command_line(int argc, const char* const* argv) {
  CLI::App app("From a language model's logits to text: exact, fast, and never silent.", "nextok");
  app.set_version_flag("--version", "nextok " NEXTOK_VERSION);
  app.require_subcommand(0, 1);
  Action action;
  for (const auto add : kSubcommands) {
    add(app, action);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{} (see --help)", error.what()));
  }
  if (!action) {
    throw InputError("name a command, as in: nextok generate \"Hello\" (see --help)");
  }
  return action();
}

}  // namespace nextok::cli
