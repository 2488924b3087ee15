// What several subcommands make of their flags.

#include "cli/commands/commands.h"
#include "cli/terminal/console.h"

namespace nextok::cli {

Options read_options(const GivenFlags& flags, std::optional<std::size_t> logprobs, Source source) {
  json::OrderedJson fields = to_fields(flags, logprobs);
  // A client's empty grammar means none, but an empty file is a mistake for the parser to name.
  if (fields.value("grammar", "-").empty()) {
    fields["grammar"] = "\n";
  }
  Options options;
  json::read_options(fields, options, source);
  options.check();
  return options;
}

std::string first_chat_flag(const RequestArguments& arguments) {
  if (const GivenFlag* given = find_flag(arguments.model.flags, "chat_template")) {
    return given->flag.name();
  }
  for (const GivenFlag& given : arguments.options) {
    if (OptionSet<ChatOptions>::knows(given.flag.key)) {
      return given.flag.name();
    }
  }
  return {};
}

void log_reply_format(const Model& model) { log("reply format: " + model.info().reply_format); }

std::vector<NamedFile> input_files(const GenerateArguments& arguments) {
  std::vector<NamedFile> files;
  if (arguments.prompt_file) {
    files.push_back({"--prompt-file", *arguments.prompt_file});
  }
  for (const GivenFlags* flags : {&arguments.model.flags, &arguments.options}) {
    for (const auto& [flag, values] : *flags) {
      if (names_file(flag, values.front())) {
        files.push_back({flag.name(), values.front()});
      }
    }
  }
  return files;
}

}  // namespace nextok::cli
