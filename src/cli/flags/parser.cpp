#include "cli/flags/parser.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <sstream>
#include <utility>

#include "nextok/error.h"

namespace nextok::cli {
namespace {

// CLI11 takes "++" for the end of a subcommand, and gives "--flag=" the next argument as its value.
// Appending a NUL, which no real argument holds, prevents both. It is stripped from the value.
constexpr char kSentinel = '\0';

std::string add_sentinel(std::string argument) {
  if (argument == "++" || (argument.starts_with("--") && argument.ends_with('='))) {
    argument += kSentinel;
  }
  return argument;
}

std::string strip_sentinel(std::string value) {
  std::erase(value, kSentinel);
  return value;
}

// A flag that repeats. CLI11's own would read [a,b] as a list, and add a marker after {}.
CLI::Option* add_repeating(CLI::App& app, const std::string& name,
                           const std::function<void(const std::vector<std::string>&)>& store,
                           const std::string& help) {
  const auto read = [&app, name, store](const CLI::results_t& /*reduced*/) {
    store(app.get_option(name)->results());
    return true;
  };
  return app.add_option(name, read, help)->take_all();
}

// CLI11 answers -h before it looks at the rest, so llama.cpp's `-hf NAME` would end in success.
void refuse_accidental_help(const CLI::App& app, std::span<const std::string> arguments) {
  for (const std::string& argument : arguments) {
    if (argument.starts_with("-h") && argument != "-h") {
      throw InputError(fmt::format(
          "{} is not a flag{} (see --help)", argument,
          argument.starts_with("-hf") ? ": name a model with -m, as in -m owner/name" : ""));
    }
  }
  if (const std::vector<std::string> unknown = app.remaining(true); !unknown.empty()) {
    throw InputError(
        fmt::format("{} was not expected beside a request for help or the version (see --help)",
                    strip_sentinel(unknown.front())));
  }
}

}  // namespace

void Flag::require() const { option_->required(); }

void Flag::exclude(Flag other) const { option_->excludes(other.option_); }

void Flag::need(Flag other) const { option_->needs(other.option_); }

Command Command::subcommand(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help), *action_};
}

void Command::require_subcommand() { app_->require_subcommand(1); }

void Command::footer(const std::string& text) { app_->footer(text); }

Command Command::under(std::string heading) const {
  Command same = *this;
  same.heading_ = std::move(heading);
  return same;
}

Flag Command::toggle(const std::string& name, bool& out, const std::string& help) {
  CLI::Option* option = app_->add_flag(name, out, help);
  return Flag(heading_ ? option->group(*heading_) : option);
}

Flag Command::number(const std::string& name, double& out, const std::string& help) {
  return with_value(
      app_->add_option(name, out, help)->check(CLI::Number.description(""))->type_name("X"));
}

Flag Command::texts(const std::string& name, std::vector<std::string>& out,
                    const std::string& help) {
  const auto store = [&out](const std::vector<std::string>& values) { out = values; };
  return with_value(add_repeating(*app_, name, store, help)->type_name("TEXT"));
}

Flag Command::option(const OptionFlag& flag, GivenFlags& out) {
  const auto store = [flag, &out](const std::vector<std::string>& values) {
    out.push_back({flag, values});
  };
  CLI::Option* option =
      add_repeating(*app_, flag.name(), store, flag.help)->type_name(flag.value_name);
  if (flag.form == FlagForm::toggle) {
    option->expected(0);
  } else if (flag.form == FlagForm::list || flag.form == FlagForm::pairs) {
    option->delimiter(',');
  }
  return with_value(option);
}

void Command::describe(const std::string& name, const std::string& help) {
  app_->get_option(name)->description(help);
}

void Command::remove(const std::string& name) { app_->remove_option(app_->get_option(name)); }

void Command::on_chosen(const Action& action) {
  app_->callback([action, chosen = action_] { *chosen = action; });
}

Flag Command::read_text(const std::string& name,
                        const std::function<void(const std::string&)>& store,
                        const std::string& value_name, const std::string& help) {
  return with_value(
      app_->add_option_function<std::string>(name, store, help)->type_name(value_name));
}

// CLI11's own conversion would read 010 as octal, and names no range when it refuses.
Flag Command::read_integer(const std::string& name, const std::function<void(int)>& store, int min,
                           int max, const std::string& help) {
  const auto read = [=](const std::string& text) {
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < min || value > max) {
      throw InputError(
          fmt::format("{} must be an integer from {} to {}, not \"{}\"", name, min, max, text));
    }
    store(value);
  };
  return read_text(name, read, "N", help);
}

Flag Command::with_value(CLI::Option* option) {
  option->transform(strip_sentinel);
  return Flag(heading_ ? option->group(*heading_) : option);
}

ExitStatus parse_and_run(int argc, const char* const* argv, void (*declare)(Command&)) {
  CLI::App app("From a language model's logits to text: exact, fast, and never silent.", "nextok");
  app.set_version_flag("--version", "nextok " NEXTOK_VERSION);
  app.require_subcommand(0, 1);
  Command::Action action;
  Command root(app, action);
  declare(root);
  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) {
    reversed.push_back(add_sentinel(argv[i]));
  }
  const std::vector<std::string> flags(reversed.rbegin(),
                                       std::find(reversed.rbegin(), reversed.rend(), "--"));
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    refuse_accidental_help(app, flags);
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
