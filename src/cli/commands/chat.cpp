#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include "cli/commands/chat_input.h"
#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/text_input.h"
#include "cli/terminal/reply_printer.h"

namespace nextok::cli {
namespace {

// The answer goes to standard output, and the reasoning and any calls to standard error.
class MessagePrinter {
 public:
  void operator()(const event::Start& /*start*/) {}

  void operator()(const event::BlockStart& start) {
    if (start.block.region == Region::reasoning) {
      print_aside("(thinking) ");
    } else if (start.block.region == Region::tool_call) {
      print_aside(fmt::format("(calling {}) ", start.call_name));
    }
  }

  void operator()(const event::BlockDelta& delta) {
    if (delta.block.region == Region::visible) {
      text_ += delta.text;
    } else {
      print_aside(delta.text);
    }
  }

  void operator()(const event::BlockEnd& end) {
    if (end.block.region != Region::visible) {
      print_aside("\n");
    }
  }

  // The text waits for its token, whose logprob gives it its colour.
  void operator()(const event::Picked& picked) { print_text(picked.step->record); }

  void operator()(const event::Finish& finish) {
    print_text({});
    answer_.finish(*finish.reply);
    message_ = *finish.message;
  }

  [[nodiscard]] const ChatMessage& message() const { return message_; }

 private:
  void print_text(const std::optional<TokenRecord>& record) {
    if (!text_.empty()) {
      answer_.add({.text = std::exchange(text_, {}), .record = record});
    }
  }

  ReplyPrinter answer_;
  std::string text_;
  ChatMessage message_;
};

class Conversation {
 public:
  Conversation(const Engine& engine, Options options)
      : sequence_(engine.sequence()),
        model_(engine.model()),
        context_(engine.info().max_sequence_tokens),
        options_(std::move(options)) {}

  void clear() { messages_.clear(); }

  // If it throws, the conversation is as it was. With `may_stop`, Ctrl-C ends only the reply.
  void answer(const std::string& text, bool may_stop) {
    check_size(text.size(), "the message");
    check_utf8(text, "the message");
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({.role = "user", .content = text});
    const PreparedRequest prepared = fit(messages);
    for (const std::string& warning : prepared.warnings) {
      warn_once(warning);
    }
    sequence_.feed(prepared.request);

    MessagePrinter printer;
    ReplyReader reader(prepared, 0, [&](const ReplyEvent& event) { std::visit(printer, event); });
    Reply reply;
    bool stopped = false;
    try {
      reply = sequence_.run([&](const Step& step) {
        reader.read(step);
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
    reader.finish(reply);
    messages.push_back(printer.message());
    // Templates leave out the reasoning of earlier turns, or have no place for it.
    messages.back().reasoning_content.clear();
    messages_ = std::move(messages);
    for (const std::string& warning : reply.warnings) {
      warn_once(warning);
    }
    log((stopped ? "stopped | " : "") + closing_line(prepared.settings, reply));
  }

 private:
  [[nodiscard]] PreparedRequest prepare_turn(std::vector<ChatMessage> messages) const {
    return prepare(
        model_,
        {.prompts = {std::move(messages)}, .options = options_, .cancel = &interrupt_flag()},
        {.context = context_});
  }

  // Nothing if the prompt has more than `limit` tokens.
  [[nodiscard]] std::optional<PreparedRequest> prepare_within(
      const std::vector<ChatMessage>& messages, std::size_t limit) const {
    try {
      PreparedRequest prepared = prepare_turn(messages);
      return prepared.request.prompt.size() <= limit ? std::optional(std::move(prepared))
                                                     : std::nullopt;
    } catch (const ContextExceeded&) {
      return std::nullopt;
    }
  }

  // Drops the oldest exchanges until a reply has room. Once it must, it frees more than that, so
  // that the cache then lasts for several turns.
  PreparedRequest fit(std::vector<ChatMessage>& messages) const {
    const std::int64_t max_tokens = options_.get(&DecodeSettings::max_tokens);
    const std::size_t wanted = max_tokens < 0 ? context_ / 4 : static_cast<std::size_t>(max_tokens);
    const std::size_t limit = context_ - std::max<std::size_t>(1, std::min(wanted, context_ / 2));
    std::optional<PreparedRequest> prepared = prepare_within(messages, limit);
    if (prepared) {
      return std::move(*prepared);
    }
    // A message that cannot fit alone is refused before each exchange is tried with it.
    PreparedRequest alone = prepare_turn({messages.back()});
    const std::size_t count = messages.size();
    while (!prepared && messages.size() > 1) {
      messages.erase(messages.begin(), messages.begin() + 2);
      prepared = prepare_within(messages, limit - limit / 4);
    }
    if (messages.size() != count) {
      warn(fmt::format("the oldest {} messages are forgotten, to fit the context of {} tokens",
                       count - messages.size(), context_));
    }
    return prepared ? std::move(*prepared) : std::move(alone);
  }

  void warn_once(const std::string& warning) {
    if (warned_.insert(warning).second) {
      warn(warning);
    }
  }

  Sequence sequence_;
  Model model_;
  std::size_t context_;
  Options options_;
  std::vector<ChatMessage> messages_;
  std::set<std::string> warned_;
};

// A person can try again after a bad message or a Ctrl-C, whereas a script must know that it
// failed.
void converse(Conversation& conversation, ChatInput& input) {
  const bool is_person = input.is_person();
  while (const std::optional<std::string> message = input.next()) {
    const ChatCommand command = command_in(*message);
    if (command == ChatCommand::bye) {
      return;
    }
    try {
      if (command == ChatCommand::help) {
        print_aside(chat_help());
      } else if (command == ChatCommand::clear) {
        conversation.clear();
        log("the conversation starts again");
      } else if (message->find_first_not_of(" \t\n") != std::string::npos) {
        if (is_person) {
          refuse_unknown_command(*message);
        }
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
  ModelLoader loader(arguments.model);
  Options options = read_options(arguments.options);
  const Model model = loader.open_model();
  // What the template refuses of the flags is refused before anybody types.
  const std::vector<ChatMessage> greeting = {{.role = "user", .content = "Hello"}};
  prepare(model, {.prompts = {greeting}, .options = options});

  const Engine engine = loader.open_engine(model, {.parallel = 1});
  std::ranges::for_each(loader.warnings(), warn);
  log(engine.info().summary);
  if (options.is_given("tools")) {
    log_reply_format(model);
  }
  Conversation conversation(engine, std::move(options));
  ChatInput input(!arguments.no_history);
  if (input.is_person()) {
    log("/help lists the keys, and /bye exits");
  }
  if (arguments.prompt) {
    conversation.answer(*arguments.prompt, input.is_person());
  }
  converse(conversation, input);
  return ExitStatus::done;
}

}  // namespace nextok::cli
