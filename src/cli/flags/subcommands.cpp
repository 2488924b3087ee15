#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/flags/shared.h"
#include "nextok/engine/complete.h"
#include "server/server.h"

namespace nextok::cli {
namespace {

void add_request_flags(Command& command, RequestArguments& out,
                       const std::string& model_names = "-m,--model") {
  add_options<RequestOptions>(command, "Request", out.options);
  add_options<ChatOptions>(command, "Chat", out.options);
  command.remove("--continue-final-message");  // No flag can give a message of the assistant.
  add_model(command, out.model, {}, model_names);
  add_reply_settings(command, out.options);
}

void describe_sized_context(Command& command) {
  command.describe("--context", fmt::format("Tokens of prompt and reply together [default {}, or "
                                            "more if they need it, within the model's limit]",
                                            kDefaultContext));
}

void add_generate(Command& app) {
  Command command = app.subcommand("generate", "Stream a model's reply to a prompt");
  auto& out = command.bind<GenerateArguments>();
  const Flag prompt =
      command.text("PROMPT,--prompt", out.prompt, "",
                   "The prompt, which follows any piped text; or give it with --prompt");
  command.text("--prompt-file", out.prompt_file, "FILE", "Read the prompt from a file")
      .exclude(prompt);
  command.toggle("--raw", out.raw, "Continue the prompt as it is, with no chat template");
  command.integer("--logprobs", out.logprobs, 0, 20,
                  "Colour or list each token's logprob, with the best N tokens; short for "
                  "--logprob-level tokens --top-logprobs N");
  command.text("--dump-logits", out.dump_logits, "FILE",
               "Save the row that each token was drawn from, as .npy");
  command.text("--dump-masks", out.dump_masks, "FILE",
               "Save the tokens that each row allowed, as .npy of packed bits");
  command.text("--save-state", out.save_state, "FILE",
               "Save a snapshot of the prompt, the reply and their cache");
  command.text("--load-state", out.load_state, "FILE",
               "Evaluate only what the prompt does not share with this snapshot");
  command.toggle("--json", out.json, "Print one JSON object at the end, instead of streaming");
  add_request_flags(command, out);
  describe_sized_context(command);
  command.remove("--parallel");  // There is one sequence.
}

void add_chat(Command& app) {
  Command command = app.subcommand("chat", "A conversation in the terminal");
  command.footer("In the chat, /help lists the keys, /clear starts again, and /bye ends.");
  auto& out = command.bind<ChatArguments>();
  command.text("--prompt", out.prompt, "TEXT", "The first message");
  command.toggle("--no-history", out.no_history,
                 "Neither read nor write the file of past messages");
  add_request_flags(command, out, "MODEL,-m,--model");
  command.remove("--parallel");  // There is one sequence.
}

void add_complete(Command& app) {
  Command command = app.subcommand("complete", "Autocomplete: the rest of a typed sentence");
  command.footer(
      "--token-healing, --stop-at-line-break and --stop-at-sentence-end are on here; turn one off "
      "as in --token-healing=false.");
  auto& out = command.bind<CompleteArguments>();
  const Flag text =
      command.text("TEXT", out.text, "", "The text before the caret, which follows any piped text");
  command.text("--text-file", out.text_file, "FILE", "Read the text from a file").exclude(text);
  command.text("--suffix", out.suffix, "TEXT",
               "The text after the caret, for a model with fill-in-the-middle tokens");
  command.integer("--candidates", out.candidates, 1, kMaxCandidates,
                  "The most completions to give, the most confident first [default 1]");
  command.number("--min-confidence", out.min_confidence,
                 "End a completion with its last word that is this likely to be right [0 to 1; "
                 "default 0]");
  command.integer("--logprobs", out.logprobs, 0, 20,
                  "List each token's logprob, with the best N tokens");
  const Flag json = command.toggle("--json", out.json, "Print one JSON object");
  command
      .toggle("-i,--interactive", out.interactive,
              "Show ghost text as you type; Tab accepts it, and Ctrl-D ends")
      .exclude(json);
  add_options<RequestOptions>(command, "Request", out.options, {"keep_end"});
  add_model(command, out.model);
  command.remove("--chat-template");
  command.remove("--reply-format");
  describe_sized_context(command);
  add_reply_settings(command, out.options);
  command.describe("--max-tokens",
                   fmt::format("The most tokens in a completion; -1 is no limit [default {}]",
                               CompleteOptions().settings.max_tokens));
}

void add_sample(Command& app) {
  Command command = app.subcommand("sample", "Pick tokens from logits in a .npy file");
  command.footer(
      "Without --requests, the rows are the steps of one generation: each pick joins the reply. "
      "With it, the flags are defaults for every request.");
  auto& out = command.bind<SampleArguments>();
  command.text("LOGITS", out.logits, "", "One row or many, of float32 or float16").require();
  command.text("--masks", out.masks, "FILE",
               "The allowed tokens as .npy of 32-bit words: a row for each row, or one for all");
  command.text("--requests", out.requests, "FILE",
               "Answer each line of JSON with one line; - is standard input");
  for (const OptionFlag& flag : std::vector<OptionFlag>{
           {"prompt_tokens", FlagForm::list, "ID,...", "The prompt, for penalties and position"},
           {"reply_tokens", FlagForm::list, "ID,...", "The reply so far"},
           {"position", FlagForm::single, "N", "Of the first pick [default the tokens before it]"},
           {"choice", FlagForm::single, "N", "Which of a request's completions [default 0]"},
           {"logprobs", FlagForm::single, "N", "Report the raw logprob, and the best N tokens"}}) {
    command.option(flag, out.fields);
  }
  add_sampling_settings(command, out.fields);
}

void add_serve(Command& app) {
  Command command =
      app.subcommand("serve", "Serve a model to OpenAI's, Anthropic's and llama.cpp's clients");
  command.footer(
      "The Request, Chat, Reply and Sampling flags apply where a request does not give that "
      "option.");
  auto& out = command.bind<ServeArguments>();
  command.text("--host", out.host, "ADDRESS",
               "The address to listen on [default " + out.host + "]");
  command.integer("--port", out.port, 0, 65535,
                  fmt::format("0 is any that is free [default {}]", kDefaultPort));
  command.integer(
      "--queue", out.queue, 0, 2048,
      fmt::format("Requests that may wait beyond --parallel; more get a 429 [default {}, and then "
                  "{} more wait their turn]",
                  server::kDefaultQueue, server::kMaxWaiting));
  command.integer(
      "--grace", out.grace, 0, 3600,
      fmt::format("Seconds to finish requests after SIGTERM [default {}]", kDefaultGrace));
  command.text("--alias", out.alias, "NAME", "The model's name in responses");
  command.text("--state-dir", out.state_dir, "FOLDER", "Where the /state routes keep states");
  const Flag keys = command.texts(
      "--api-key", out.access.api_keys,
      "Bearer tokens, of which a client must send one. Each has its own caches and states [default "
      "those in $NEXTOK_API_KEY]");
  command.toggle("--no-auth", out.no_auth, "Serve on an address that is not loopback with no key")
      .exclude(keys);
  command.texts("--allowed-host", out.access.allowed_hosts, "More names that Host may have");
  command.texts("--allow-origin", out.access.allowed_origins,
                "Origins whose web pages may call the server, or *");
  command.toggle("--log-requests", out.log_requests, "Log each route, status and time");
  add_request_flags(command, out);
  command.remove("--cache-scope");  // Each key or address has its own.
  command.describe("--full-context",
                   "With false, the default context is that of llama.cpp on both runtimes");
  command.describe("--context", fmt::format("Tokens of each prompt and its reply [default the "
                                            "model's limit, and on llama.cpp at most {}]",
                                            kDefaultContext));
}

void add_pull(Command& app) {
  Command command =
      app.subcommand("pull", "Download and import a model, and print its GGUF's path");
  add_model(command, command.bind<PullArguments>().model, {"weights"}, "MODEL,-m,--model");
}

void add_list(Command& app) {
  Command command = app.subcommand("list", "Show the downloaded and imported models, with sizes");
  command.toggle("--json", command.bind<ListArguments>().json, "Print a JSON list, with the paths");
}

void add_remove(Command& app) {
  Command command = app.subcommand("rm", "Remove a model's download and its imports");
  auto& out = command.bind<RemoveArguments>();
  command.text("MODEL,-m,--model", out.name, "MODEL", "A name that list shows").require();
  command.text("--weights", out.weights, "TYPE", "Remove only the import of this type");
}

// In the order of the help.
void add_subcommands(Command& app) {
  for (const auto add : {add_generate, add_chat, add_complete, add_sample, add_serve, add_pull,
                         add_list, add_remove, add_batch, add_score}) {
    add(app);
  }
  add_bench(app);  // Only for the help: exec_if_bench() takes the lines that name it.
}

}  // namespace

ExitStatus run_command_line(int argc, const char* const* argv) {
  return parse_and_run(argc, argv, add_subcommands);
}

}  // namespace nextok::cli
