#include "cli/pick_dumps.h"

#include <system_error>

namespace nextok::cli {

PickDumps::PickDumps(const GenerateArguments& arguments, const std::filesystem::path& gguf,
                     std::size_t vocabulary)
    : allow_all_(mask_words(vocabulary), ~0U) {
  allow_all_.back() >>= allow_all_.size() * 32 - vocabulary;
  std::vector<std::filesystem::path> in_use{gguf, arguments.prompt_file.value_or(""),
                                            arguments.load_state.value_or(""),
                                            arguments.model.draft.value_or("")};
  const auto claim = [&](const std::string& path) {
    for (const std::filesystem::path& other : in_use) {
      if (std::error_code absent; std::filesystem::equivalent(path, other, absent)) {
        throw InputError("cannot dump to " + path + ": the command uses that file already");
      }
    }
    return in_use.emplace_back(path).string();
  };
  if (arguments.dump_logits) {
    logits_.emplace(claim(*arguments.dump_logits), "f4", vocabulary);
  }
  if (arguments.dump_masks) {
    masks_.emplace(claim(*arguments.dump_masks), "u4", allow_all_.size());
  }
}

void PickDumps::add(const Step& step) {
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

}  // namespace nextok::cli
