#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/option_flags.h"
#include "cli/terminal/console.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own name.
class App;
class Option;
}  // namespace CLI

// A thin wrapper of CLI11, which is slow to compile and so is included by parser.cpp alone.
namespace nextok::cli {

inline constexpr int kAnyInteger = std::numeric_limits<int>::max();

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  void require() const;
  void exclude(Flag other) const;
  void need(Flag other) const;

 private:
  CLI::Option* option_;
};

// A handle on the command or a subcommand. What a flag writes to must outlive the parse.
class Command {
 public:
  using Action = std::function<ExitStatus()>;

  Command(CLI::App& app, Action& action) : app_(&app), action_(&action) {}

  Command subcommand(const std::string& name, const std::string& help);
  void require_subcommand();
  void footer(const std::string& text);

  // The same command, whose new flags stand under a heading in the help. An empty one hides them.
  [[nodiscard]] Command under(std::string heading) const;

  // The arguments that run() gets if the command line names this subcommand.
  template <class Arguments>
  Arguments& bind() {
    const auto arguments = std::make_shared<Arguments>();
    on_chosen([arguments] { return run(*arguments); });
    return *arguments;
  }

  Flag toggle(const std::string& name, bool& out, const std::string& help);
  Flag number(const std::string& name, double& out, const std::string& help);
  Flag texts(const std::string& name, std::vector<std::string>& out, const std::string& help);
  Flag option(const OptionFlag& flag, GivenFlags& out);

  // `out` is a string, or an optional one, which tells an empty value from none.
  template <class Text>
  Flag text(const std::string& name, Text& out, const std::string& value_name,
            const std::string& help) {
    return read_text(name, [&out](const std::string& value) { out = value; }, value_name, help);
  }

  template <class Integer>
  Flag integer(const std::string& name, std::optional<Integer>& out, int min, int max,
               const std::string& help) {
    const auto store = [&out](int value) { out = static_cast<Integer>(value); };
    return read_integer(name, store, min, max, help);
  }

  // These adapt a shared flag to one subcommand, by changing its help or removing it.
  void describe(const std::string& name, const std::string& help);
  void remove(const std::string& name);

 private:
  void on_chosen(const Action& action);
  Flag read_text(const std::string& name, const std::function<void(const std::string&)>& store,
                 const std::string& value_name, const std::string& help);
  Flag read_integer(const std::string& name, const std::function<void(int)>& store, int min,
                    int max, const std::string& help);
  Flag with_value(CLI::Option* option);

  CLI::App* app_;
  Action* action_;
  std::optional<std::string> heading_;
};

// Runs the subcommand that a command line names, among those that `declare` adds. Throws InputError
// for a bad line.
ExitStatus parse_and_run(int argc, const char* const* argv, void (*declare)(Command&));

}  // namespace nextok::cli
