#include "engine/chat/chat.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/text_input.h"
#include "cli/flags/chat_options.h"
#include "cli/flags/engine_options.h"
#include "cli/terminal/reply_printer.h"
#include "engine/model.h"
#include "engine/open.h"
#include "engine/prompt/prompt.h"
#include "json/settings.h"

namespace nextok::cli {
namespace {

// The content goes to standard output, and the reasoning to standard error.
class MessagePrinter {
 public:
  explicit MessagePrinter(const ChatTurn& turn) : reader_(turn.reader()) {}

  void add(const Step& step) {
    read_ += step.text.size();
    region_ = step.pieces.empty() ? region_ : step.pieces.back().region;
    show(reader_.read(step), step.record);
  }

  // A reply that was stopped has text that no step delivered.
  ChatMessage finish(const Reply& reply) {
    show(reader_.read({.pieces = {{.text = reply.text.substr(read_), .region = region_}}}));
    show(reader_.finish());
    end_reasoning();
    content_.finish(reply);
    return reader_.message();
  }

 private:
  void show(const ChatDelta& delta, const std::optional<TokenRecord>& record = {}) {
    if (!delta.reasoning_content.empty()) {
      print_aside((std::exchange(reasons_, true) ? "" : "(thinking) ") + delta.reasoning_content);
    }
    if (!delta.content.empty()) {
      end_reasoning();
      content_.add({.text = delta.content, .record = record});
    }
  }

  void end_reasoning() {
    if (std::exchange(reasons_, false)) {
      print_aside("\n");
    }
  }

  ChatReader reader_;
  ReplyPrinter content_;
  std::size_t read_ = 0;
  Region region_ = Region::visible;
  bool reasons_ = false;
};

class Conversation {
 public:
  Conversation(const Engine& engine, engine::Chat chat, const ChatArguments& arguments,
               json::Resolved settings)
      : sequence_(engine.sequence()),
        model_(engine::share_model(engine)),
        context_(engine.info().max_sequence_tokens),
        chat_(std::move(chat)),
        options_(turn_options(arguments.chat)),
        settings_(std::move(settings)),
        messages_(first_messages(arguments.system)),
        first_(messages_.size()) {}

  void clear() { messages_.resize(first_); }

  // If it throws, the conversation is as it was. With `may_stop`, Ctrl-C ends only the reply.
  void answer(const std::string& text, bool may_stop) {
    check_utf8(text, "the message");
    // A huge message is refused here, since fit() would tokenize all of it for each exchange.
    static_cast<void>(
        model_->tokenizer().encode(text, {.parse_special = true, .limits = {.context = context_}}));
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({.role = "user", .content = text});
    ChatTurn turn = fit(messages);
    for (const std::string& warning : turn.warnings) {
      warn_once(warning);
    }
    turn.request.sampling = settings_.sampling;
    turn.request.settings = settings_.decoding;
    turn.request.cancel = &interrupt_flag();
    sequence_.feed(turn.request);

    MessagePrinter printer(turn);
    Reply reply;
    bool stopped = false;
    try {
      reply = sequence_.run([&](const Step& step) {
        printer.add(step);
        return true;
      });
    } catch (const Cancelled&) {
      if (!may_stop) {
        throw;
      }
      clear_interrupt();
      reply = sequence_.finish();
      stopped = true;
    }
    messages.push_back(printer.finish(reply));
    // Templates leave out the reasoning of earlier turns, or have no place for it.
    messages.back().reasoning_content.clear();
    messages_ = std::move(messages);
    for (const std::string& warning : reply.warnings) {
      warn_once(warning);
    }
    log((stopped ? "stopped | " : "") + closing_line(settings_.sampling, reply));
  }

 private:
  // Drops the oldest exchanges until a reply has room. Once it must, it frees more than that, so
  // that the cache then lasts for several turns.
  ChatTurn fit(std::vector<ChatMessage>& messages) const {
    const std::int64_t most = settings_.decoding.max_tokens;
    const std::size_t wanted = most < 0 ? context_ / 4 : static_cast<std::size_t>(most);
    const std::size_t limit = context_ - std::max<std::size_t>(1, std::min(wanted, context_ / 2));
    ChatTurn turn = chat_.prepare(messages, options_);
    std::size_t dropped = 0;
    while (messages.size() > first_ + 1 &&
           turn.request.prompt.size() > (dropped == 0 ? limit : limit - limit / 4)) {
      const auto oldest = messages.begin() + static_cast<std::ptrdiff_t>(first_);
      messages.erase(oldest, oldest + 2);
      dropped += 2;
      turn = chat_.prepare(messages, options_);
    }
    engine::reply_room(turn.request.prompt.size(), context_);
    if (dropped != 0) {
      warn(fmt::format("the oldest {} messages are forgotten, to fit the context of {} tokens",
                       dropped, context_));
    }
    return turn;
  }

  void warn_once(const std::string& warning) {
    if (warned_.insert(warning).second) {
      warn(warning);
    }
  }

  Sequence sequence_;
  std::shared_ptr<const engine::Model> model_;
  std::size_t context_;
  engine::Chat chat_;
  std::string options_;
  json::Resolved settings_;
  std::vector<ChatMessage> messages_;
  std::size_t first_;  // How many messages start every conversation.
  std::set<std::string> warned_;
};

std::optional<std::string> read_message(InputLines& lines, bool prompts) {
  std::optional<std::string> message;
  for (;;) {
    if (prompts) {
      print_aside(message ? ". " : "> ");
    }
    const std::optional<std::string> line = lines.next();
    if (!line) {
      print_aside(prompts ? "\n" : "");
      return message;
    }
    message = std::move(message).value_or("") + *line;
    check_size(message->size(), "the message");
    if (!line->ends_with('\\')) {
      return message;
    }
    message->back() = '\n';
  }
}

// A person can try again after a bad message or a Ctrl-C, whereas a script must know that it
// failed.
void converse(Conversation& conversation) {
  const bool is_person = isatty(STDIN_FILENO) != 0;
  InputLines lines;
  while (const std::optional<std::string> message = read_message(lines, is_person)) {
    try {
      if (*message == "/clear") {
        conversation.clear();
        log("the conversation starts again");
      } else if (message->find_first_not_of(" \t\n") != std::string::npos) {
        conversation.answer(*message, is_person);
      }
    } catch (const Error& error) {
      const bool is_passing =
          interrupt_flag() || dynamic_cast<const InputError*>(&error) != nullptr;
      if (!is_person || !is_passing) {
        throw;
      }
      clear_interrupt();
      log(fmt::format("the message is left out: {}", error.what()));
    }
  }
}

}  // namespace

ExitStatus run(const ChatArguments& arguments) {
  simd_target();
  const json::Json request = to_request(arguments.settings);
  json::resolve({.request = &request});
  const std::string options = turn_options(arguments.chat);
  std::vector<ChatMessage> trial = first_messages(arguments.system);
  const std::optional<std::string> chat_template = read_template(arguments.chat);

  std::vector<std::string> warnings;
  const auto model =
      std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings), chat_template);
  json::Resolved settings = json::resolve({.request = &request, .model = &model->card().settings});
  // With no --seed the settings keep none, so that the engine draws one for each reply.
  Sampler(settings.sampling).check_vocabulary(model->tokenizer().size());
  // What the template refuses of the flags is refused before anybody types.
  const engine::Chat chat(model);
  trial.push_back({.role = "user", .content = "Hello"});
  static_cast<void>(chat.prepare(trial, options));

  const Engine engine = open_engine(model, arguments.model, {.parallel = 1}, warnings);
  for (const auto& list : {warnings, model->card().warnings, settings.warnings}) {
    std::ranges::for_each(list, warn);
  }
  log(engine.info().summary);
  Conversation conversation(engine, chat, arguments, std::move(settings));
  converse(conversation);
  return ExitStatus::done;
}

}  // namespace nextok::cli
