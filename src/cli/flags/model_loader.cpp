#include "cli/flags/model_loader.h"

#include "cli/terminal/console.h"
#include "cli/terminal/progress.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {

ModelLoader::ModelLoader(const ModelArguments& arguments) : name_(arguments.name) {
  simd_target();  // It refuses a bad NEXTOK_SIMD.
  json::OrderedJson fields = to_fields(arguments.flags);
  try {
    json::read_options(fields, given_);
    options_ = to_engine_options(given_);
  } catch (const SettingError& error) {
    const std::string_view key = error.field();
    throw SettingError(key, OptionFlag{std::string(key)}.name() + (error.what() + key.size()));
  }
  options_.on_progress = console_progress();
  options_.on_warning = options_.on_wait = warn;
  options_.cancel = &interrupt_flag();
}

std::filesystem::path ModelLoader::pull() const {
  std::filesystem::path file = nextok::pull(name_, options_);
  show_status("");
  return file;
}

Model ModelLoader::open_model() {
  Model model(name_, with_warnings_kept(options_));
  show_status("");
  return model;
}

Engine ModelLoader::open_engine(const Model& model, const EngineOptions& suggested) {
  EngineOptions options = with_warnings_kept(options_);
  for_each_option_of<EngineOptions>([&](const auto& setting, auto field) {
    if (!given_.is_given(setting.name)) {
      options.*field = suggested.*field;
    }
  });
  if (options_.full_context) {
    options.context = options_.context;  // A suggestion would turn that flag off.
  }
  Engine engine(model, options);
  show_status("");
  return engine;
}

EngineOptions ModelLoader::with_warnings_kept(EngineOptions options) {
  options.on_warning = [this](std::string_view message) { warnings_.emplace_back(message); };
  return options;
}

}  // namespace nextok::cli
