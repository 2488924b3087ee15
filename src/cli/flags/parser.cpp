#include "cli/flags/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <map>
#include <sstream>
#include <utility>

#include "cli/flags/aliases.h"
#include "cli/flags/suggestions.h"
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

// CLI11 answers -h before it looks at the rest, so `serve -h 127.0.0.1` would end in success.
void refuse_accidental_help(const CLI::App& app) {
  if (const std::vector<std::string> unknown = app.remaining(true); !unknown.empty()) {
    throw InputError(
        fmt::format("{} was not expected beside a request for help or the version (see --help)",
                    strip_sentinel(unknown.front())));
  }
}

const CLI::Option* find_option(const CLI::App& command, std::string_view name) {
  return command.get_option_no_throw(std::string(name));
}

// The flag that an alias stands for in this command, or nothing.
std::string_view aliased_flag(const CLI::App& command, std::string_view name) {
  const auto* alias = std::ranges::find(kAliases, name, &Alias::name);
  const bool applies = alias != kAliases.end() && find_option(command, name) == nullptr &&
                       find_option(command, alias->flag) != nullptr;
  return applies ? alias->flag : std::string_view();
}

void add_aliases_to_help(CLI::App& command) {
  std::map<std::string, std::vector<std::string_view>> names;
  for (const Alias& alias : kAliases) {
    if (!aliased_flag(command, alias.name).empty()) {
      names[std::string(alias.flag)].push_back(alias.name);
    }
  }
  for (const auto& [flag, aliases] : names) {
    CLI::Option* option = command.get_option(flag);
    option->description(
        fmt::format("{} (also {})", option->get_description(), fmt::join(aliases, ", ")));
  }
}

std::vector<std::string> flag_names(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      if (!option->get_group().empty()) {
        names.push_back("--" + name);
      }
    }
  }
  for (const Alias& alias : kAliases) {
    if (!aliased_flag(command, alias.name).empty()) {
      names.emplace_back(alias.name);
    }
  }
  return names;
}

std::vector<const CLI::App*> subcommands_of(const CLI::App& command) {
  return command.get_subcommands({});
}

[[noreturn]] void refuse_flag(const CLI::App& command, const std::string& name) {
  const CLI::App* parent = command.get_parent();
  std::vector<std::string> owners;
  for (const CLI::App* other : subcommands_of(parent != nullptr ? *parent : command)) {
    if (find_option(*other, name) != nullptr || !aliased_flag(*other, name).empty()) {
      owners.push_back(other->get_name());
    }
  }
  throw InputError(fmt::format("{} is not a flag of {}{}", name, command.get_name(),
                               owners.empty()
                                   ? advice_for(name, flag_names(command))
                                   : fmt::format(", but of {}", fmt::join(owners, ", "))));
}

CLI::App& find_subcommand(CLI::App& command, const std::string& name) {
  std::vector<std::string> names;
  for (const CLI::App* subcommand : subcommands_of(command)) {
    names.push_back(subcommand->get_name());
  }
  if (std::ranges::count(names, name) == 0) {
    throw InputError(fmt::format("{} is not a command of {}{}", name, command.get_name(),
                                 advice_for(name, names)));
  }
  return *command.get_subcommand(name);
}

// A prompt such as "-1 squared" or "- a list" is not one, as for CLI11.
bool looks_like_flag(std::string_view argument) {
  const std::size_t dashes = argument.starts_with("--") ? 2 : 1;
  return argument.starts_with('-') && argument.size() > dashes &&
         std::isalpha(static_cast<unsigned char>(argument[dashes])) != 0;
}

// Spells out llama.cpp's flags, and refuses an unknown flag or subcommand with the nearest one.
class ArgumentReader {
 public:
  ArgumentReader(CLI::App& app, std::span<const char* const> arguments)
      : command_(&app), rest_(arguments) {}

  std::vector<std::string> read() && {
    while (!rest_.empty() && rest_.front() != std::string_view("--")) {
      const std::string argument = take();
      if (looks_like_flag(argument)) {
        read_flag(argument);
        continue;
      }
      if (!subcommands_of(*command_).empty()) {
        command_ = &find_subcommand(*command_, argument);
        add_aliases_to_help(*command_);
      }
      out_.push_back(argument);
    }
    out_.insert(out_.end(), rest_.begin(), rest_.end());
    return std::move(out_);
  }

 private:
  std::string take() {
    std::string argument = rest_.front();
    rest_ = rest_.subspan(1);
    return argument;
  }

  void read_flag(const std::string& argument) {
    const std::string name = argument.substr(0, argument.find('='));
    const bool has_value = name != argument;
    if (const std::string_view flag = aliased_flag(*command_, name); !flag.empty()) {
      if (!has_value && rest_.empty()) {
        throw InputError(fmt::format("{} needs a value", name));
      }
      add_aliased(flag, has_value ? argument.substr(name.size() + 1) : take());
      return;
    }
    const CLI::Option* option = find_option(*command_, name);
    if (option == nullptr && !has_joined_value(argument)) {
      refuse_flag(*command_, name);
    }
    out_.push_back(argument);
    // A value may look like a flag.
    if (option != nullptr && option->get_items_expected_min() > 0 && !has_value && !rest_.empty()) {
      out_.push_back(take());
    }
  }

  // As in -mmodel.gguf. But llama.cpp's -md and -mli are flags, and not the models d and li.
  [[nodiscard]] bool has_joined_value(const std::string& argument) const {
    const CLI::Option* option =
        argument[1] == '-' ? nullptr : find_option(*command_, argument.substr(0, 2));
    std::error_code absent;
    return option != nullptr && option->get_items_expected_min() > 0 &&
           (argument.find_first_of("/.") != std::string::npos ||
            std::filesystem::exists(argument.substr(2), absent));
  }

  void add_aliased(std::string_view flag, const std::string& value) {
    const auto* special = std::ranges::find_if(kAliasValues, [&](const AliasValue& each) {
      return each.flag == flag && each.value == value;
    });
    if (special == kAliasValues.end()) {
      out_.push_back(fmt::format("{}={}", flag, value));
    } else if (!special->argument.empty()) {
      out_.emplace_back(special->argument);
    }
  }

  CLI::App* command_;
  std::span<const char* const> rest_;
  std::vector<std::string> out_;
};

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
  const std::span<const char* const> arguments(argv + std::min(argc, 1), argv + argc);
  std::vector<std::string> reversed = ArgumentReader(app, arguments).read();
  std::ranges::transform(reversed, reversed.begin(), add_sentinel);
  std::ranges::reverse(reversed);
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    refuse_accidental_help(app);
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return ExitStatus::done;
  } catch (const CLI::ExtrasError& error) {
    // Other servers take their model so.
    const bool wants_model =
        app.get_subcommands().size() == 1 && app.get_subcommands()[0]->get_name() == "serve";
    throw InputError(fmt::format("{}{}", error.what(),
                                 wants_model ? "; name a model with -m" : " (see --help)"));
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{} (see --help)", error.what()));
  }
  if (!action) {
    throw InputError("name a command, as in: nextok generate \"Hello\" (see --help)");
  }
  return action();
}

}  // namespace nextok::cli
