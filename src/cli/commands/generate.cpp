#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <variant>

#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/npy.h"
#include "cli/files/text_input.h"
#include "cli/terminal/reply_printer.h"

namespace nextok::cli {

void check_raw(const GenerateArguments& arguments) {
  if (const std::string flag = first_chat_flag(arguments); arguments.raw && !flag.empty()) {
    throw InputError(fmt::format("--raw excludes {}", flag));
  }
}

// Piped text comes first, and the instruction about it last. A raw prompt gains nothing between.
std::string read_prompt(const GenerateArguments& arguments) {
  const bool is_named = arguments.prompt || arguments.prompt_file;
  if (!is_named && isatty(STDIN_FILENO) != 0) {
    throw InputError("give a prompt: as an argument, with --prompt-file, or on standard input");
  }
  const std::string named = arguments.prompt_file ? read_text(*arguments.prompt_file, "prompt file")
                                                  : arguments.prompt.value_or("");
  check_utf8(named, "the prompt");
  std::vector<std::optional<std::string>> files = {arguments.load_state};
  for (const NamedFile& file : input_files(arguments)) {
    files.emplace_back(file.path);
  }
  std::string text;
  if (!is_named || has_piped_text(files)) {
    text = read_text("-", "prompt file");
    check_utf8(text, is_named ? "standard input" : "the prompt");
  }
  while (!arguments.raw && !text.empty() && !named.empty() && !text.ends_with("\n\n")) {
    text += '\n';
  }
  text += named;
  if (text.empty() && !arguments.raw) {
    throw InputError("the prompt is empty");
  }
  return text;
}

// One user message under the chat template, or the text as it stands.
Prompt to_prompt(const GenerateArguments& arguments, const Model& model, std::string text,
                 std::vector<std::string>& warnings) {
  if (!arguments.raw && model.info().chat_template) {
    return std::vector<ChatMessage>{{.role = "user", .content = std::move(text)}};
  }
  if (const std::string flag = first_chat_flag(arguments); !flag.empty()) {
    throw InputError(fmt::format("{} needs a chat template, and the model has none", flag));
  }
  if (!arguments.raw) {
    warnings.emplace_back("the model has no chat template, so it continues the raw prompt");
  }
  return RawPrompt{std::move(text)};
}

namespace {

// The files of --dump-logits and --dump-masks, with a row for each pick.
class PickDumps {
 public:
  // Throws InputError for a file that cannot be made.
  PickDumps(const GenerateArguments& arguments, std::size_t vocabulary)
      : allow_all_(mask_words(vocabulary), ~0U) {
    allow_all_.back() >>= allow_all_.size() * 32 - vocabulary;
    if (arguments.dump_logits) {
      logits_.emplace(*arguments.dump_logits, "f4", vocabulary);
    }
    if (arguments.dump_masks) {
      masks_.emplace(*arguments.dump_masks, "u4", allow_all_.size());
    }
  }

  // An end token is no part of the reply, and has no row.
  void add(const Step& step) {
    if (step.ends) {
      return;
    }
    if (logits_) {
      logits_->append(std::as_bytes(std::span(step.logits)));
    }
    if (masks_) {
      masks_->append(std::as_bytes(std::span(step.mask.empty() ? allow_all_ : step.mask)));
    }
  }

 private:
  std::optional<NpyWriter> logits_;
  std::optional<NpyWriter> masks_;
  std::vector<std::uint32_t> allow_all_;
};

// Decodes the reply, and prints it unless --json is to.
Reply stream(Sequence& sequence, const PreparedRequest& prepared, PickDumps& dumps, bool prints,
             std::optional<ChatMessage>& message) {
  ReplyPrinter printer;
  ReplyReader reader(prepared, 0, [&](const ReplyEvent& event) {
    if (const auto* picked = std::get_if<event::Picked>(&event)) {
      dumps.add(*picked->step);
      if (prints) {
        printer.add(*picked->step);
      }
    } else if (const auto* finish = std::get_if<event::Finish>(&event)) {
      message = finish->message != nullptr ? std::optional(*finish->message) : std::nullopt;
      if (prints) {
        printer.finish(*finish->reply);
      }
    }
  });
  try {
    Reply reply = sequence.run([&](const Step& step) {
      reader.read(step);
      return true;
    });
    reader.finish(reply);
    return reply;
  } catch (const Cancelled&) {
    if (prints) {
      printer.add_rest(sequence.finish().text);
    }
    throw;
  }
}

}  // namespace

void add_message(const ChatMessage& message, json::Json& report) {
  report["content"] = message.content;
  report["reasoning_content"] = message.reasoning_content;
  for (const ToolCall& call : message.tool_calls) {
    report["tool_calls"].push_back(
        {{"id", call.id},
         {"type", "function"},
         {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
}

ExitStatus run(const GenerateArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  check_raw(arguments);
  ModelLoader loader(arguments.model);
  GenerateRequest request = {.options = read_options(arguments.options, arguments.logprobs),
                             .cancel = &interrupt_flag()};
  if (arguments.load_state && !request.options.get(&RequestOptions::cache_prompt)) {
    throw InputError("--load-state gives a cache, which --cache-prompt=false would not use");
  }
  std::string text = read_prompt(arguments);

  const Model model = loader.open_model();
  check_output_files(arguments, model.info().file);
  std::vector<std::string>& warnings = loader.warnings();
  if (request.options.is_given("tools")) {
    log_reply_format(model);
  }
  request.prompts.push_back(to_prompt(arguments, model, std::move(text), warnings));
  PreparedRequest prepared =
      prepare(model, std::move(request), {.context = loader.options().context});
  prepared.request.keep_rows = arguments.dump_logits || arguments.dump_masks;
  std::ranges::copy(prepared.warnings, std::back_inserter(warnings));
  // No other sequence waits for a step, and Ctrl-C reaches into one.
  const Engine engine = loader.open_engine(
      model, {.context = prepared.context, .parallel = 1, .prefill_chunk = prepared.context});
  Sequence sequence = engine.sequence();
  if (arguments.load_state) {
    sequence.restore(std::filesystem::path(*arguments.load_state), {},
                     {.cache_scope = prepared.request.cache_scope});
  }
  PickDumps dumps(arguments, engine.info().row_size);
  std::ranges::for_each(warnings, warn);

  sequence.feed(prepared.request);
  const std::vector<Token> healed_prompt = sequence.tokens();
  std::optional<ChatMessage> message;
  const Reply reply = stream(sequence, prepared, dumps, !arguments.json, message);
  for (const std::string& warning : reply.warnings) {
    warn(warnings.emplace_back(warning));
  }
  if (arguments.json) {
    json::Json report = reply_json(healed_prompt, reply);
    if (message) {
      add_message(*message, report);
      report["usage"]["reasoning_tokens"] = reply.reasoning_tokens;
    }
    print_report(std::move(report), engine, prepared.settings, warnings);
  }
  if (arguments.save_state) {
    sequence.save(*arguments.save_state);
  }
  log(closing_line(prepared.settings, reply) + " | " + engine.info().summary);
  return ExitStatus::done;
}

}  // namespace nextok::cli
