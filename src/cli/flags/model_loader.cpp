#include "cli/flags/model_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "cli/terminal/console.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {
namespace {

// Reports to standard error, with a bar on a terminal and a plain line for each tenth elsewhere.
class Progress {
 public:
  // `preface` is logged before the first report, if there is one.
  explicit Progress(std::string preface)
      : preface_(std::make_shared<std::string>(std::move(preface))) {}

  void operator()(std::string_view task, std::uint64_t done, std::uint64_t total) {
    if (!preface_->empty()) {
      log(std::exchange(*preface_, {}));
    }
    // A log has no use for the steps of a file that takes a moment.
    if (!on_terminal_ && done < total && total < kLeastSteppedBytes) {
      return;
    }
    // An unknown total counts as 1 GB, just to pace the updates.
    const std::uint64_t steps = on_terminal_ ? 1000 : 10;
    const std::uint64_t step = done * steps / (total != 0 ? total : 1'000'000'000);
    if (task == task_ && step == step_) {
      return;
    }
    task_ = task;
    step_ = step;
    const std::uint64_t percent = total != 0 ? std::min(done, total) * 100 / total : 0;
    const std::string figures =
        total != 0 ? fmt::format("{}% of {}", percent, format_size(total)) : format_size(done);
    if (!on_terminal_ || percent == 100) {
      log(fmt::format("{}: {}", task, figures));
    } else {
      show_progress_bar(percent, fmt::format("{}, {}", figures, task));
    }
  }

 private:
  static constexpr std::uint64_t kLeastSteppedBytes = 32'000'000;

  std::shared_ptr<std::string> preface_;  // The options that hold this are copied.
  bool on_terminal_ = has_status_line();
  std::string task_;
  std::optional<std::uint64_t> step_;
};

}  // namespace

std::string format_size(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) {
    return fmt::format("{:.2f} GB", size / 1e9);
  }
  return size >= 1e6 ? fmt::format("{:.0f} MB", size / 1e6) : fmt::format("{:.1f} kB", size / 1e3);
}

ModelLoader::ModelLoader(const ModelArguments& arguments) : name_(arguments.name) {
  simd_target();  // It refuses a bad NEXTOK_SIMD.
  json::OrderedJson fields = to_fields(arguments.flags);
  try {
    json::read_options(fields, given_);
    options_ = to_engine_options(given_);
  } catch (const InputError& error) {
    const std::string_view key = error.field();
    throw InputError(key, OptionFlag{std::string(key)}.name() + (error.what() + key.size()));
  }
  options_.on_progress =
      Progress(name_ == ModelArguments().name
                   ? fmt::format("getting the default model, {}; -m names another", name_)
                   : "");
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
