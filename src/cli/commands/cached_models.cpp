// The subcommands `list` and `rm`.

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/terminal/escape.h"
#include "cli/terminal/terminal.h"
#include "nextok/json/text.h"
#include "nextok/model/cache.h"

namespace nextok::cli {
namespace {

std::string_view kind_name(CachedModel::Kind kind) {
  switch (kind) {
    case CachedModel::Kind::download:
      return "download";
    case CachedModel::Kind::import:
      return "import";
    case CachedModel::Kind::partial_download:
      return "partial download";
    case CachedModel::Kind::partial_import:
      return "partial import";
  }
  return {};
}

std::string kind_and_weights(const CachedModel& model) {
  return fmt::format("{}{}{}", kind_name(model.kind), model.weights.empty() ? "" : " ",
                     model.weights);
}

// Names are escaped for a pipe too, since a line break in one would make a row of its own.
void print_model_table(const std::vector<CachedModel>& models) {
  std::size_t name_width = 0;
  std::size_t kind_width = 0;
  for (const CachedModel& model : models) {
    name_width = std::max(name_width, width_of(escape_controls(model.name)));
    kind_width = std::max(kind_width, kind_and_weights(model).size());
  }
  constexpr std::string_view kRow = "{:<{}}  {:<{}}  {:>9}\n";
  print(fmt::format(kRow, "NAME", name_width, "KIND", kind_width, "SIZE"));
  for (const CachedModel& model : models) {
    print(fmt::format(kRow, escape_controls(model.name), name_width, kind_and_weights(model),
                      kind_width, format_size(model.bytes)));
  }
}

void print_model_json(const std::vector<CachedModel>& models) {
  json::OrderedJson list = json::OrderedJson::array();
  for (const CachedModel& model : models) {
    list.push_back({{"name", model.name},
                    {"kind", kind_name(model.kind)},
                    {"bytes", model.bytes},
                    {"path", std::filesystem::absolute(model.path).string()}});
    if (!model.weights.empty()) {
      list.back()["weights"] = model.weights;
    }
  }
  print(list.dump(-1, ' ', false, json::OrderedJson::error_handler_t::replace) + "\n");
}

}  // namespace

ExitStatus run(const ListArguments& arguments) {
  const std::vector<CachedModel> models = list_cached_models();
  if (arguments.json) {
    print_model_json(models);
  } else if (models.empty()) {
    log("no model is downloaded or imported; nextok pull gets one");
  } else {
    print_model_table(models);
  }
  return ExitStatus::done;
}

ExitStatus run(const RemoveArguments& arguments) {
  const RemoveOptions options = {
      .weights = arguments.weights, .on_wait = warn, .cancel = &interrupt_flag()};
  for (const CachedModel& model : remove_cached_model(arguments.name, options)) {
    print(fmt::format("removed {} ({}, {})\n", escape_controls(model.name), kind_and_weights(model),
                      format_size(model.bytes)));
  }
  return ExitStatus::done;
}

}  // namespace nextok::cli
