#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/output_files.h"
#include "cli/files/pick_dumps.h"
#include "cli/files/text_input.h"
#include "cli/flags/chat_options.h"
#include "cli/flags/engine_options.h"
#include "cli/terminal/reply_printer.h"
#include "engine/chat/chat.h"
#include "engine/model.h"
#include "engine/prompt/prompt.h"
#include "engine/reply/structured.h"
#include "json/settings.h"

namespace nextok::cli {
namespace {

using Warnings = std::vector<std::string>;

// Piped text comes first, and the instruction about it last. A raw prompt gains nothing between.
std::string read_prompt(const GenerateArguments& arguments) {
  const bool is_named = arguments.prompt || arguments.prompt_file;
  if (!is_named && isatty(STDIN_FILENO) != 0) {
    throw InputError("give a prompt: as an argument, with --prompt-file, or on standard input");
  }
  const std::string named = arguments.prompt_file ? read_text(*arguments.prompt_file, "prompt file")
                                                  : arguments.prompt.value_or("");
  check_utf8(named, "the prompt");
  std::string text;
  if (!is_named ||
      has_piped_text(std::array{arguments.prompt_file, arguments.chat.file, arguments.json_schema,
                                arguments.grammar, arguments.load_state})) {
    text = read_text("-", "prompt file");
    check_utf8(text, is_named ? "standard input" : "the prompt");
  }
  while (!arguments.raw && !text.empty() && !named.empty() && !text.ends_with("\n\n")) {
    text += '\n';
  }
  text += named;
  check_utf8(arguments.system.value_or(""), "the system message");
  if (text.empty() && !arguments.raw) {
    throw InputError("the prompt is empty");
  }
  return text;
}

// --json-schema or --grammar, as the field of a request.
json::OrderedJson read_answer_fields(const GenerateArguments& arguments) {
  json::OrderedJson fields = json::OrderedJson::object();
  if (arguments.grammar) {
    const std::string text = read_text(*arguments.grammar, "grammar");
    check_utf8(text, "the grammar");
    fields["grammar"] = text.empty() ? "\n" : text;  // An empty one would be taken for none.
  }
  if (arguments.json_schema) {
    const std::string text = read_text(*arguments.json_schema, "JSON schema");
    try {
      fields["json_schema"] = json::parse_ordered(text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--json-schema: {}", error.what()));
    }
    if (fields["json_schema"].is_null()) {
      throw InputError("--json-schema must be a JSON schema, not null");
    }
    fields["allow_unenforced"] = arguments.allow_unenforced;
  }
  return fields;
}

// One user message under the chat template, or the text as it stands.
ChatTurn make_turn(const std::shared_ptr<const engine::Model>& model,
                   const GenerateArguments& arguments, const std::string& text) {
  const engine::PromptLimits limits = {
      .context = arguments.model.context.value_or(model->trained_context())};
  if (!arguments.raw && model->chat_template()) {
    std::vector<ChatMessage> messages = first_messages(arguments.system);
    messages.push_back({.role = "user", .content = text});
    return engine::Chat(model).prepare(messages, turn_options(arguments.chat), limits);
  }
  if (const std::string_view flag = arguments.system ? "--system" : first_flag(arguments.chat);
      !flag.empty()) {
    throw InputError(fmt::format("{} needs a chat template, and the model has none", flag));
  }
  engine::Prompt prompt = engine::raw_prompt(*model, text, limits);
  if (!arguments.raw) {
    prompt.warnings.emplace_back("the model has no chat template, so it continues the raw prompt");
  }
  return {.request = {.prompt = prompt.tokens}, .warnings = prompt.warnings};
}

EngineOptions plan_engine(const ModelArguments& given, std::size_t trained_context,
                          const Request& request, Warnings& warnings) {
  const std::size_t prompt_tokens = request.prompt.size();
  std::optional<std::size_t> max_tokens;
  if (request.settings.max_tokens >= 0) {
    max_tokens = static_cast<std::size_t>(request.settings.max_tokens);
  }
  const std::size_t context =
      given.context.value_or(engine::default_context(trained_context, prompt_tokens, max_tokens));
  if (const std::size_t room = engine::reply_room(prompt_tokens, context); max_tokens > room) {
    warnings.push_back(engine::cut_warning(*max_tokens, room, context));
  }
  // No other sequence waits for a step, and Ctrl-C reaches into one.
  return {.context = context, .parallel = 1, .prefill_chunk = context};
}

Reply stream(Sequence& sequence, PickDumps& dumps, std::optional<ChatReader>& reader, bool prints) {
  ReplyPrinter printer;
  try {
    Reply reply = sequence.run([&](const Step& step) {
      dumps.add(step);
      if (reader) {
        reader->read(step);
      }
      if (prints) {
        printer.add(step);
      }
      return true;
    });
    if (prints) {
      printer.finish(reply);
    }
    return reply;
  } catch (const Cancelled&) {
    if (prints) {
      printer.add_rest(sequence.finish().text);
    }
    throw;
  }
}

}  // namespace

ExitStatus run(const GenerateArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  simd_target();
  const json::Json request = to_request(arguments.settings, arguments.logprobs);
  json::resolve({.request = &request});
  if (const std::string_view flag = first_flag(arguments.chat); arguments.raw && !flag.empty()) {
    throw InputError(fmt::format("--raw excludes {}", flag));
  }
  turn_options(arguments.chat);
  const std::optional<std::string> chat_template = read_template(arguments.chat);
  const json::OrderedJson answer = read_answer_fields(arguments);
  const std::string text = read_prompt(arguments);

  Warnings warnings;
  const std::filesystem::path gguf = fetch(arguments.model.source, warnings);
  check_output_files(arguments, gguf);
  const auto model = std::make_shared<const engine::Model>(gguf, chat_template);
  json::Resolved settings = json::resolve({.request = &request, .model = &model->card().settings});
  const Sampler sampler(settings.sampling);
  settings.sampling.seed = sampler.seed();
  sampler.check_vocabulary(model->tokenizer().size());
  const ChatTurn turn = make_turn(model, arguments, text);
  for (const Warnings& more : {model->card().warnings, settings.warnings, turn.warnings,
                               engine::set_stops_aside(answer, settings.decoding)}) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
  Request job = turn.request;
  job.constraints = engine::both(job.constraints, engine::read_structure(*model, answer, warnings));
  job.sampling = settings.sampling;
  job.settings = settings.decoding;
  job.keep_rows = arguments.dump_logits || arguments.dump_masks;
  job.cancel = &interrupt_flag();
  const Engine engine =
      open_engine(model, arguments.model,
                  plan_engine(arguments.model, model->trained_context(), job, warnings), warnings);
  Sequence sequence = engine.sequence();
  if (arguments.load_state) {
    sequence.restore(std::filesystem::path(*arguments.load_state));
  }
  PickDumps dumps(arguments, engine.info().row_size);
  std::ranges::for_each(warnings, warn);

  sequence.feed(job);
  const std::vector<Token> healed_prompt = sequence.tokens();
  std::optional<ChatReader> reader = turn.format ? std::optional(turn.reader()) : std::nullopt;
  const Reply reply = stream(sequence, dumps, reader, !arguments.json);
  for (const std::string& warning : reply.warnings) {
    warn(warnings.emplace_back(warning));
  }
  if (arguments.json) {
    json::Json report = reply_json(healed_prompt, reply);
    if (reader) {
      reader->finish();
      report["content"] = reader->message().content;
      report["reasoning_content"] = reader->message().reasoning_content;
    }
    describe_engine(engine, report);
    report["settings"] = json::report(settings);
    report["warnings"] = warnings;
    print(json::dump(report) + "\n");
  }
  if (arguments.save_state) {
    sequence.save(*arguments.save_state);
  }
  log(closing_line(settings.sampling, reply) + " | " + engine.info().summary);
  return ExitStatus::done;
}

}  // namespace nextok::cli
